load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "models",
    hdrs = glob(["*.h"]),
    deps = [
        "//ops/control",
        "//ops/elementwise",
        "//ops/linalg",
        "//ops/reduce",
        "//ops/shape",
        "//ops/sparse",
        "//ops/tensor",
        "//runtime/data",
        "//runtime/nn",
    ],
)
