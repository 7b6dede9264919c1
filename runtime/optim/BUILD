load("//tools/build:kernels.bzl", "kernel_library")

kernel_library(
    name = "update_kernels",
    srcs = ["update_kernels.cc"],
    hdrs = [
        "options.h",
        "update_kernels.h",
    ],
)

cc_library(
    name = "optim",
    srcs = ["optimizer.cc"],
    hdrs = ["optimizer.h"],
    visibility = ["//:runtime_users"],
    deps = [
        ":update_kernels",
        "//comm",
    ],
)
