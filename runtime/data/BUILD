load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "data",
    hdrs = [
        "batch.h",
        "data_loader.h",
        "dataset.h",
        "flat_batch.h",
        "sampling.h",
        "split_columns.h",
        "synthetic_clicks.h",
        "synthetic_images.h",
        "synthetic_tokens.h",
    ],
    deps = [
        "//comm/group",
        "//ops/autograd",
        "//ops/base",
        "//ops/device",
        "//ops/norm",
        "//ops/primitives",
        "//ops/ragged",
        "//ops/random",
        "//ops/shape",
        "//ops/sparse",
        "//ops/tensor",
        "//runtime/io",
        "//runtime/world",
    ],
)
