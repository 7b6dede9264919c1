load("//tools/build:kernels.bzl", "kernel_library")

package(default_visibility = ["//:ops_users"])

kernel_library(name = "loss_kernels")

cc_library(
    name = "loss",
    srcs = ["loss.cc"],
    hdrs = ["loss.h"],
    deps = [
        ":loss_kernels",
        "//ops/elementwise",
        "//ops/reduce",
    ],
)
