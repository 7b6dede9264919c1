load("//tools/build:kernels.bzl", "kernel_library")

package(default_visibility = ["//:ops_users"])

kernel_library(
    name = "pooling_kernels",
    srcs = ["pooling_kernels.cc"],
    hdrs = ["pooling_kernels.h"],
)

cc_library(
    name = "ragged",
    srcs = [
        "pooling.cc",
        "ragged.cc",
    ],
    hdrs = ["ragged.h"],
    deps = [
        ":pooling_kernels",
        "//ops/random",
        "//ops/sparse",
    ],
)
