load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "control",
    hdrs = [
        "control_flow.h",
        "recompute.h",
    ],
    deps = [
        "//ops/autograd",
        "//ops/device",
        "//ops/ragged",
        "//ops/shape",
        "//ops/tensor",
    ],
)
