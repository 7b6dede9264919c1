load("//tools/build:joined.bzl", "joined_library")
load("//tools/build:kernels.bzl", "build_choice", "kernel_library")

package(default_visibility = ["//:ops_users"])

kernel_library(name = "cell_kernels")

cc_library(
    name = "cudnn_limits",
    hdrs = ["cudnn/cudnn_limits.h"],
)

cc_library(
    name = "headers",
    hdrs = [
        "cudnn/cudnn_layer.h",
        "layer.h",
        "packed_layer.h",
        "recurrent.h",
    ],
    deps = [
        ":cudnn_limits",
        "//ops/ragged",
    ],
)

cc_library(
    name = "cudnn_descriptors",
    srcs = ["cudnn/rnn_descriptors.cc"],
    hdrs = ["cudnn/rnn_descriptors.h"],
    tags = ["manual"],
    deps = ["//ops/primitives:cudnn_handles"],
)

cc_library(
    name = "with_cudnn",
    srcs = ["cudnn/cudnn_layer.cc"],
    tags = ["manual"],
    deps = [
        ":cudnn_descriptors",
        ":headers",
    ],
)

cc_library(
    name = "without_cudnn",
    srcs = ["cudnn/without_cudnn.cc"],
    deps = [":headers"],
)

build_choice(
    name = "cudnn",
    with_cuda = [":with_cudnn"],
    without_cuda = [":without_cudnn"],
)

joined_library(
    name = "rnn",
    srcs = [
        "layer.cc",
        "packed_layer.cc",
        "recurrence.cc",
        "recurrent.cc",
        "sorted_recurrence.cc",
        "stepping.cc",
        "timetable.cc",
    ],
    hdrs = [
        "recurrence.h",
        "sorted_recurrence.h",
        "stepping.h",
        "timetable.h",
    ],
    deps = [
        ":cell_kernels",
        ":cudnn",
        ":headers",
        "//ops/linalg",
        "//ops/primitives",
    ],
)
