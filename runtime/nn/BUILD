load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "nn",
    hdrs = [
        "layers.h",
        "module.h",
        "parameters.h",
        "transformer_layers.h",
        "weights.h",
    ],
    deps = [
        "//comm/gradients",
        "//comm/group",
        "//comm/sharded",
        "//ops/attention",
        "//ops/autograd",
        "//ops/conv",
        "//ops/device",
        "//ops/elementwise",
        "//ops/linalg",
        "//ops/norm",
        "//ops/ragged",
        "//ops/random",
        "//ops/rnn",
        "//ops/shape",
        "//ops/sparse",
        "//ops/tensor",
        "//runtime/io",
        "//runtime/world",
    ],
)
