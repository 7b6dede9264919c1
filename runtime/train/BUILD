load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "train",
    hdrs = [
        "evaluate.h",
        "metric_sums.h",
        "options.h",
        "train.h",
        "trainer.h",
    ],
    deps = [
        "//comm/gradients",
        "//comm/group",
        "//ops/autograd",
        "//ops/base",
        "//ops/device",
        "//ops/elementwise",
        "//ops/loss",
        "//ops/plugin",
        "//ops/primitives",
        "//ops/reduce",
        "//ops/shape",
        "//ops/sparse",
        "//ops/tensor",
        "//runtime/checkpoint",
        "//runtime/data",
        "//runtime/io",
        "//runtime/nn",
        "//runtime/observe",
        "//runtime/optim",
        "//runtime/world",
    ],
)
