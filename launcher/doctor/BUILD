load("//tools/build:layout.bzl", "folder_library", "nvidia_library")

nvidia_library(
    name = "nvidia",
    srcs = ["cuda/nvidia_parts.cc"],
    cuda_deps = [
        "@cuda//:cublas",
        "@cuda//:cudnn",
        "@cuda//:cusolver",
        "@cuda//:cusparse",
        "@cuda//:nccl",
    ],
    without_cuda = ["cuda/without_cuda.cc"],
    deps = ["//ops/device"],
)

folder_library(
    name = "doctor",
    srcs = ["vendors/cpu_libraries.cc"],
    hdrs = ["doctor.h"],
    deps = [
        ":nvidia",
        "//comm/group",
        "//comm/network",
        "//comm/transport",
        "//ops/base",
        "//ops/device",
        "//runtime/world",
    ],
)
