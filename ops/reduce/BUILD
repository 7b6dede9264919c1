load("//tools/build:kernels.bzl", "kernel_library")

package(default_visibility = ["//:ops_users"])

kernel_library(name = "reduce_kernels")

cc_library(
    name = "fold",
    srcs = ["fold.cc"],
    hdrs = ["fold.h"],
    deps = [
        ":reduce_kernels",
        "//ops/engine:tensor",
    ],
)

cc_library(
    name = "reduce",
    srcs = ["reduce.cc"],
    hdrs = ["reduce.h"],
    deps = [
        ":fold",
        "//ops/elementwise",
        "//ops/shape",
    ],
)
