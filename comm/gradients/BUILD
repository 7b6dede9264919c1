load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "gradients",
    hdrs = [
        "exchange_options.h",
        "gradient_accumulator.h",
        "gradient_reducer.h",
        "parameter.h",
    ],
    deps = [
        "//comm/group",
        "//comm/sparse",
        "//ops/autograd",
        "//ops/device",
        "//ops/elementwise",
        "//ops/loss",
        "//ops/primitives",
        "//ops/reduce",
        "//ops/shape",
        "//ops/sparse",
        "//ops/tensor",
    ],
)
