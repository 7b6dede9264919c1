load("//tools/build:joined.bzl", "joined_library")
load("//tools/build:kernels.bzl", "kernel_library")

package(default_visibility = ["//:ops_users"])

kernel_library(name = "loss_kernels")

joined_library(
    name = "loss",
    srcs = [
        "loss.cc",
        "loss_count.cc",
    ],
    hdrs = [
        "loss.h",
        "loss_count.h",
    ],
    deps = [
        ":loss_kernels",
        "//ops/elementwise",
        "//ops/reduce",
    ],
)
