load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "sharded",
    hdrs = [
        "redistribute.h",
        "round.h",
        "table_exchange.h",
    ],
    deps = [
        "//comm/group",
        "//ops/autograd",
        "//ops/device",
        "//ops/elementwise",
        "//ops/primitives",
        "//ops/sparse",
        "//ops/tensor",
    ],
)
