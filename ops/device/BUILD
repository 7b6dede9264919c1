load("//tools/build:kernels.bzl", "build_choice")
load("//tools/build:layout.bzl", "folder_library")

# These headers include neither Abseil nor Tensor, so that kernels may include them.
cc_library(
    name = "plain_headers",
    hdrs = [
        "activity.h",
        "allocator.h",
        "backend.h",
        "device.h",
        "fault.h",
        "precision.h",
        "precision_scope.h",
        "stream.h",
    ],
    visibility = [
        "//ops/device/cuda:__pkg__",
        "//ops/primitives:__pkg__",
    ],
)

cc_library(
    name = "without_cuda",
    srcs = ["without_cuda.cc"],
    deps = [
        ":plain_headers",
        "//ops/base",
    ],
)

build_choice(
    name = "gpu",
    with_cuda = ["//ops/device/cuda:backend"],
    without_cuda = [":without_cuda"],
)

folder_library(
    name = "device",
    hdrs = [
        "cpu_target.h",
        "foreign_stream.h",
        "graph.h",
        "host_constants.h",
        "timeline.h",
    ],
    exclude = ["without_cuda.cc"],
    deps = [
        ":gpu",
        ":plain_headers",
        "//ops/base",
        "@conda//:highway",
    ],
)
