load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "models",
    hdrs = [
        "factorization_machine.h",
        "residual_network.h",
    ],
    deps = [
        "//ops/elementwise",
        "//ops/reduce",
        "//ops/shape",
        "//ops/sparse",
        "//runtime/data",
        "//runtime/nn",
    ],
)
