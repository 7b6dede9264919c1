load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "indexing",
    hdrs = ["indexing.h"],
    deps = [
        "//ops/autograd",
        "//ops/broadcast",
        "//ops/device",
        "//ops/pattern",
        "//ops/primitives",
        "//ops/shape",
        "//ops/tensor",
    ],
)
