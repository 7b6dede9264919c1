load("//tools/build:kernels.bzl", "kernel_library")

kernel_library(
    name = "update_kernels",
    hdrs = ["options.h"],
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
