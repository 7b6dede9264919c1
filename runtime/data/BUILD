load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "data",
    hdrs = [
        "dataset.h",
        "device_dataset.h",
        "flat_batch.h",
        "pinned_copier.h",
        "sampling.h",
        "synthetic_images.h",
    ],
    deps = [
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
    ],
)
