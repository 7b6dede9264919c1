load("//tools/build:kernels.bzl", "build_choice", "cuda_library")
load("//tools/build:layout.bzl", "folder_library", "later_folders")

# The types that kernels' arguments are made of. They include neither Abseil nor Tensor.
cc_library(
    name = "arguments",
    hdrs = [
        "arguments.h",
        "groups.h",
        "math.h",
        "primitives.h",
        "row_lanes.h",
        "shard_map.h",
        "strided_layout.h",
    ],
    visibility = later_folders(),
    deps = ["//ops/device:plain_headers"],
)

cc_library(
    name = "kernel",
    textual_hdrs = glob(
        ["cpu/*.h"],
        exclude = ["cpu/avx2_gemm.h"],
    ) + [
        "cuda/loops.h",
        "cuda/quad.h",
        "cuda/queue.h",
        "cuda/team.h",
        "group_sums.h",
        "kernel.h",
        "scalar_tile.h",
    ],
    visibility = later_folders(),
    deps = [":arguments"],
)

cuda_library(
    name = "cub",
    srcs = ["cuda/cub_sort_and_scan.cu"],
    deps = [":kernel"],
)

cc_library(
    name = "cublas",
    srcs = ["cuda/cublas_gemm.cc"],
    tags = ["manual"],
    deps = [
        ":kernel",
        "//ops/device/cuda",
        "@cuda//:cublas",
    ],
    alwayslink = True,
)

cc_library(
    name = "cudnn_handles",
    hdrs = ["cuda/cudnn_handles.h"],
    tags = ["manual"],
    visibility = later_folders(),
    deps = [
        "//ops/device/cuda",
        "@cuda//:cudnn",
    ],
)

build_choice(
    name = "gpu",
    with_cuda = [
        ":cub",
        ":cublas",
    ],
)

folder_library(
    name = "primitives",
    srcs = glob(["cpu/*.cc"]) + ["cpu/avx2_gemm.h"],
    hdrs = ["fixed_order.h"],
    deps = [
        ":gpu",
        ":kernel",
        "//ops/base",
        "//ops/device",
        "@conda//:onednn",
        "@conda//:openblas",
    ],
)
