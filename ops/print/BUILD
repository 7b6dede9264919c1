load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "print",
    hdrs = ["print.h"],
    deps = [
        "//ops/shape",
        "//ops/sparse",
        "//ops/tensor",
    ],
)
