load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "train",
    hdrs = [
        "evaluate.h",
        "metric_sums.h",
        "progress.h",
        "run_fingerprint.h",
        "time_steps.h",
        "train.h",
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
        "//ops/reduce",
        "//ops/shape",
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
