load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "models",
    hdrs = glob(["*.h"]),
    deps = [
        "//ops/attention",
        "//ops/autograd",
        "//ops/base",
        "//ops/control",
        "//ops/elementwise",
        "//ops/linalg",
        "//ops/loss",
        "//ops/norm",
        "//ops/ragged",
        "//ops/random",
        "//ops/reduce",
        "//ops/shape",
        "//ops/sparse",
        "//ops/tensor",
        "//runtime/data",
        "//runtime/nn",
    ],
)
