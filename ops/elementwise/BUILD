load("//tools/build:joined.bzl", "joined_library")
load("//tools/build:kernels.bzl", "kernel_library")

package(default_visibility = ["//:ops_users"])

kernel_library(
    name = "elementwise_kernels",
    hdrs = ["functors.h"],
    deps = ["//ops/shape:strided_layout"],
)

joined_library(
    name = "elementwise",
    srcs = [
        "csr_elementwise.cc",
        "csr_elementwise.h",
        "elementwise.cc",
    ],
    hdrs = ["elementwise.h"],
    deps = [
        ":elementwise_kernels",
        "//ops/engine",
        "//ops/reduce:fold",
        "//ops/shape",
    ],
)
