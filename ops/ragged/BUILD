load("//tools/build:joined.bzl", "joined_library")
load("//tools/build:kernels.bzl", "kernel_library")

package(default_visibility = ["//:ops_users"])

kernel_library(name = "pooling_kernels")

kernel_library(name = "token_kernels")

joined_library(
    name = "ragged",
    srcs = [
        "device_lengths.cc",
        "pooling.cc",
        "ragged.cc",
    ],
    hdrs = [
        "device_lengths.h",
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
