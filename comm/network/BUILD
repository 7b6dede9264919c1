load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "network",
    hdrs = ["network.h"],
    deps = ["@conda//:abseil"],
)
