load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "broadcast",
    hdrs = [
        "fold.h",
        "strides.h",
    ],
    deps = [
        "//ops/autograd",
        "//ops/base",
        "//ops/primitives",
        "//ops/tensor",
    ],
)
