load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "control",
    hdrs = ["control_flow.h"],
    deps = [
        "//ops/autograd",
        "//ops/device",
        "//ops/shape",
        "//ops/tensor",
    ],
)
