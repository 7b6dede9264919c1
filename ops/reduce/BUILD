load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "reduce",
    hdrs = ["reduce.h"],
    deps = [
        "//ops/autograd",
        "//ops/broadcast",
        "//ops/elementwise",
        "//ops/pattern",
        "//ops/shape",
        "//ops/tensor",
    ],
)
