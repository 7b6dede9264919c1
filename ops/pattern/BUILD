load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "pattern",
    hdrs = [
        "row_sets.h",
        "structure.h",
    ],
    deps = [
        "//ops/autograd",
        "//ops/device",
        "//ops/primitives",
        "//ops/tensor",
    ],
)
