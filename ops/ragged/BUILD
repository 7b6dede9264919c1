load("//tools/build:joined.bzl", "joined_library")
load("//tools/build:kernels.bzl", "kernel_library")

package(default_visibility = ["//:ops_users"])

kernel_library(name = "pooling_kernels")

kernel_library(name = "token_kernels")

joined_library(
    name = "ragged",
    srcs = [
        "pooling.cc",
        "ragged.cc",
    ],
    hdrs = [
        "ragged.h",
        "token_numbers.h",
    ],
    deps = [
        ":pooling_kernels",
        ":token_kernels",
        "//ops/random",
        "//ops/sparse",
    ],
)
