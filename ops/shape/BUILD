load("//tools/build:joined.bzl", "joined_library")
load("//tools/build:kernels.bzl", "kernel_library")

package(default_visibility = ["//:ops_users"])

cc_library(
    name = "strided_layout",
    hdrs = ["strided_layout.h"],
    deps = ["//ops/primitives:arguments"],
)

kernel_library(
    name = "shape_kernels",
    deps = [":strided_layout"],
)

joined_library(
    name = "shape",
    srcs = [
        "shape_ops.cc",
        "strides.cc",
    ],
    hdrs = [
        "shape_ops.h",
        "strides.h",
    ],
    deps = [
        ":shape_kernels",
        "//ops/engine",
        "//ops/reduce:fold",
        "//ops/sparse:structure",
    ],
)
