load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "print",
    hdrs = ["print.h"],
    deps = [
        "//ops/autograd",
        "//ops/shape",
        "//ops/sparse",
        "//ops/tensor",
    ],
)
