load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "ragged",
    hdrs = [
        "bags.h",
        "device_lengths.h",
        "ragged.h",
        "spare_rows.h",
    ],
    deps = [
        "//ops/autograd",
        "//ops/base",
        "//ops/device",
        "//ops/elementwise",
        "//ops/primitives",
        "//ops/random",
        "//ops/shape",
        "//ops/sparse",
        "//ops/tensor",
    ],
)
