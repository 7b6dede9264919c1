load("//tools/build:joined.bzl", "joined_library")

joined_library(
    name = "train",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    visibility = ["//:runtime_users"],
    deps = [
        "//comm",
        "//ops/plugin",
        "//runtime/checkpoint",
        "//runtime/data",
        "//runtime/nn",
        "//runtime/optim",
        "//runtime/report",
    ],
)
