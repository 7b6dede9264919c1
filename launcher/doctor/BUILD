load("//tools/build:kernels.bzl", "build_choice")

package(default_visibility = ["//:launcher_users"])

cc_library(
    name = "inventory",
    hdrs = ["inventory.h"],
    deps = ["//ops/engine:basics"],
)

cc_library(
    name = "with_nvidia",
    srcs = ["cuda/nvidia_parts.cc"],
    tags = ["manual"],
    deps = [
        ":inventory",
        "//ops/engine:devices",
        "@cuda//:cublas",
        "@cuda//:cudnn",
        "@cuda//:cusolver",
        "@cuda//:cusparse",
        "@cuda//:nccl",
    ],
)

cc_library(
    name = "without_nvidia",
    srcs = ["cuda/without_cuda.cc"],
    deps = [":inventory"],
)

build_choice(
    name = "nvidia",
    with_cuda = [":with_nvidia"],
    without_cuda = [":without_nvidia"],
)

cc_library(
    name = "networks",
    srcs = ["networks.cc"],
    hdrs = ["networks.h"],
    deps = [
        ":inventory",
        "//comm/network",
    ],
)

cc_library(
    name = "doctor",
    srcs = [
        "doctor.cc",
        "vendors/cpu_libraries.cc",
    ],
    hdrs = ["doctor.h"],
    deps = [
        ":inventory",
        ":networks",
        ":nvidia",
        "//runtime/train",
    ],
)
