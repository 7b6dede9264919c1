load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "norm",
    hdrs = [
        "batch_norm.h",
        "layer_norm.h",
        "residual_branch.h",
        "running_statistics.h",
    ],
    deps = [
        "//ops/autograd",
        "//ops/broadcast",
        "//ops/primitives",
        "//ops/tensor",
    ],
)
