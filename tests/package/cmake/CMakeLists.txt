cmake_minimum_required(VERSION 3.20)
project(outside CXX)

find_package(Lockstep 0.1 REQUIRED)
add_executable(own_model own_model.cc)
target_link_libraries(own_model PRIVATE Lockstep::Lockstep)
