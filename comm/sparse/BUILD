load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "sparse",
    hdrs = [
        "compression_kernels.h",
        "coo_all_reduce.h",
        "slices.h",
        "sparse_all_reduce.h",
    ],
    deps = [
        "//comm/group",
        "//comm/transport",
        "//ops/autograd",
        "//ops/pattern",
        "//ops/primitives",
        "//ops/sparse",
        "//ops/tensor",
    ],
)
