load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "gradients",
    hdrs = [
        "exchange_options.h",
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
        "//ops/pattern",
        "//ops/primitives",
        "//ops/reduce",
        "//ops/sparse",
        "//ops/tensor",
    ],
)
