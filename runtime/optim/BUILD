load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "optim",
    hdrs = [
        "optimizer.h",
        "options.h",
        "update_kernels.h",
    ],
    kernel_hdrs = ["options.h"],
    deps = [
        "//comm/gradients",
        "//ops/autograd",
        "//ops/device",
        "//ops/primitives",
        "//ops/tensor",
    ],
)
