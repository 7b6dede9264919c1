# Gives Lockstep::Lockstep for programs, Lockstep::Plugin for plug-ins, and the command as Lockstep::Command.
if(TARGET Lockstep::Lockstep)
  return()
endif()
get_filename_component(_lockstep "${CMAKE_CURRENT_LIST_DIR}/../../lockstep" ABSOLUTE)

add_library(Lockstep::Plugin INTERFACE IMPORTED)
target_include_directories(Lockstep::Plugin INTERFACE "${_lockstep}/include")

add_library(Lockstep::Lockstep SHARED IMPORTED)
set_target_properties(Lockstep::Lockstep PROPERTIES
  IMPORTED_LOCATION "${_lockstep}/lib/liblockstep.so"
  IMPORTED_SONAME liblockstep.so.0)
target_compile_features(Lockstep::Lockstep INTERFACE cxx_std_20)
target_link_directories(Lockstep::Lockstep INTERFACE "${_lockstep}/lib")
target_link_libraries(Lockstep::Lockstep INTERFACE Lockstep::Plugin)

add_executable(Lockstep::Command IMPORTED)
set_target_properties(Lockstep::Command PROPERTIES IMPORTED_LOCATION "${_lockstep}/bin/lockstep")
unset(_lockstep)
