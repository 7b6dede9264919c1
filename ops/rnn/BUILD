load("//tools/build:layout.bzl", "folder_library", "nvidia_library")

cc_library(
    name = "cudnn_descriptors",
    srcs = ["cudnn/rnn_descriptors.cc"],
    hdrs = [
        "cudnn/rnn_descriptors.h",
        "cudnn_limits.h",
    ],
    tags = ["manual"],
    visibility = ["//tests/nvidia:__pkg__"],
    deps = [
        "//ops/primitives:cudnn_handles",
        "//ops/tensor:dtype",
    ],
)

nvidia_library(
    name = "cudnn",
    srcs = ["cudnn/cudnn_layer.cc"],
    cuda_deps = [":cudnn_descriptors"],
    without_cuda = ["cudnn/without_cudnn.cc"],
    deps = ["//ops/ragged"],
)

folder_library(
    name = "rnn",
    hdrs = ["recurrent.h"],
    deps = [
        ":cudnn",
        "//ops/autograd",
        "//ops/broadcast",
        "//ops/device",
        "//ops/linalg",
        "//ops/primitives",
        "//ops/ragged",
        "//ops/random",
        "//ops/shape",
        "//ops/sparse",
        "//ops/tensor",
    ],
)
