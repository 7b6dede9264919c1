load("//tools/build:joined.bzl", "joined_library")
load("//tools/build:kernels.bzl", "build_choice", "kernel_library")

package(default_visibility = ["//:ops_users"])

kernel_library(name = "conv_kernels")

kernel_library(name = "batch_norm_kernels")

cc_library(
    name = "cudnn_descriptors",
    srcs = ["cudnn/convolution_descriptors.cc"],
    hdrs = ["cudnn/convolution_descriptors.h"],
    tags = ["manual"],
    deps = [
        ":conv_kernels_arguments",
        "//ops/primitives:cudnn_handles",
    ],
)

cc_library(
    name = "with_cudnn",
    srcs = ["cudnn/cudnn_convolution.cc"],
    tags = ["manual"],
    deps = [
        ":conv_kernels",
        ":cudnn_descriptors",
        "//ops/engine:devices",
        "//ops/primitives:kernel",
    ],
    alwayslink = True,
)

build_choice(
    name = "cudnn",
    with_cuda = [":with_cudnn"],
)

joined_library(
    name = "conv",
    srcs = [
        "batch_norm.cc",
        "conv.cc",
        "onednn/onednn_convolution.cc",
        "onednn/onednn_convolution.h",
    ],
    hdrs = [
        "batch_norm.h",
        "conv.h",
    ],
    deps = [
        ":batch_norm_kernels",
        ":conv_kernels",
        ":cudnn",
        "//ops/reduce:fold",
        "//ops/shape",
        "@conda//:onednn",
    ],
)
