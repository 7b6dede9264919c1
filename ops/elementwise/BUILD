load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "elementwise",
    hdrs = [
        "elementwise.h",
        "elementwise_kernels.h",
        "layer_kernels.h",
    ],
    kernel_hdrs = ["functors.h"],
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
