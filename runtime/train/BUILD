load("//tools/build:joined.bzl", "joined_library")
load("//tools/build:kernels.bzl", "kernel_library")

kernel_library(name = "feed/gather_kernels")

joined_library(
    name = "train",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    # For timer_create, before glibc 2.34.
    linkopts = ["-lrt"],
    visibility = ["//:runtime_users"],
    deps = [
        ":feed/gather_kernels",
        "//comm",
        "//ops/plugin",
        "//runtime/checkpoint",
        "//runtime/data",
        "//runtime/nn",
        "//runtime/optim",
        "//runtime/report",
    ],
)
