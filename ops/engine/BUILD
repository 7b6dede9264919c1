load("//tools/build:joined.bzl", "joined_library")
load("//tools/build:kernels.bzl", "build_choice", "kernel_library")

package(default_visibility = ["//:ops_users"])

# Free of Abseil and Tensor, so that kernels may include them.
cc_library(
    name = "plain_headers",
    hdrs = [
        "activity.h",
        "allocator.h",
        "backend.h",
        "device.h",
        "dtype.h",
        "fault.h",
        "precision.h",
        "precision_scope.h",
        "stream.h",
    ],
)

joined_library(
    name = "basics",
    srcs = [
        "cpu_target.cc",
        "error.cc",
        "shape.cc",
    ],
    hdrs = [
        "cpu_target.h",
        "error.h",
        "shape.h",
    ],
    deps = [
        ":plain_headers",
        "@conda//:abseil",
        "@conda//:highway",
    ],
)

joined_library(
    name = "devices",
    srcs = [
        "activity.cc",
        "allocator.cc",
        "cpu_backend.cc",
        "fault.cc",
        "precision_scope.cc",
        "recording.cc",
        "stream.cc",
    ],
    hdrs = ["recording.h"],
    deps = [
        ":basics",
        ":gpu",
    ],
)

kernel_library(name = "in_place_kernels")

cc_library(
    name = "without_cuda",
    srcs = ["without_cuda.cc"],
    deps = [":basics"],
)

build_choice(
    name = "gpu",
    with_cuda = ["//ops/engine/cuda:backend"],
    without_cuda = [":without_cuda"],
)

joined_library(
    name = "tensor",
    srcs = [
        "in_place.cc",
        "launch.cc",
        "tape.cc",
        "tensor.cc",
    ],
    hdrs = [
        "gradient_slot.h",
        "in_place.h",
        "launch.h",
        "tape.h",
        "tape_entry.h",
        "tensor.h",
        "tensor_state.h",
    ],
    deps = [
        ":devices",
        ":in_place_kernels",
    ],
)

joined_library(
    name = "engine",
    srcs = [
        "backward.cc",
        "dlpack.cc",
        "gradient_slot.cc",
    ],
    hdrs = ["dlpack.h"],
    deps = [
        ":tensor",
        "//ops/sparse:row_merge",
    ],
)
