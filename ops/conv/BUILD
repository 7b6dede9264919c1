load("//tools/build:layout.bzl", "folder_library", "nvidia_library")

cc_library(
    name = "cudnn_descriptors",
    srcs = ["cudnn/convolution_descriptors.cc"],
    hdrs = ["cudnn/convolution_descriptors.h"],
    tags = ["manual"],
    visibility = ["//tests/nvidia:__pkg__"],
    deps = [
        ":conv_kernels_arguments",
        "//ops/primitives:cudnn_handles",
    ],
)

nvidia_library(
    name = "cudnn",
    srcs = ["cudnn/cudnn_convolution.cc"],
    cuda_deps = [":cudnn_descriptors"],
    deps = ["//ops/primitives"],
    alwayslink = True,
)

folder_library(
    name = "conv",
    hdrs = ["conv.h"],
    deps = [
        ":cudnn",
        "//ops/autograd",
        "//ops/base",
        "//ops/device",
        "//ops/primitives",
        "//ops/shape",
        "//ops/tensor",
        "@conda//:onednn",
    ],
)
