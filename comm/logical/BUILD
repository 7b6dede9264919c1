load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "logical",
    hdrs = [
        "logical_ranks.h",
        "ordered_reducer.h",
        "ordered_rows.h",
        "tree_sum.h",
    ],
    deps = [
        "//comm/gradients",
        "//comm/group",
        "//comm/sharded",
        "//comm/sparse",
        "//ops/autograd",
        "//ops/base",
        "//ops/device",
        "//ops/elementwise",
        "//ops/primitives",
        "//ops/tensor",
    ],
)
