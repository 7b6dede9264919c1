load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "shape",
    hdrs = [
        "shape_kernels.h",
        "shape_ops.h",
    ],
    deps = [
        "//ops/autograd",
        "//ops/broadcast",
        "//ops/pattern",
        "//ops/primitives",
        "//ops/tensor",
    ],
)
