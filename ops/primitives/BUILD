load("//tools/build:joined.bzl", "joined_library")
load("//tools/build:kernels.bzl", "build_choice", "cuda_library")

package(default_visibility = ["//:ops_users"])

cc_library(
    name = "arguments",
    hdrs = [
        "arguments.h",
        "math.h",
        "primitives.h",
        "row_lanes.h",
    ],
    deps = ["//ops/engine:plain_headers"],
)

cc_library(
    name = "kernel",
    textual_hdrs = [
        "cpu/highway_pack.h",
        "cpu/loops.h",
        "cpu/team.h",
        "cpu/threads.h",
        "cuda/loops.h",
        "cuda/quad.h",
        "cuda/queue.h",
        "cuda/team.h",
        "kernel.h",
        "scalar_tile.h",
    ],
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
        "//ops/engine/cuda",
        "@cuda//:cublas",
    ],
    alwayslink = True,
)

cc_library(
    name = "cudnn_handles",
    hdrs = ["cuda/cudnn_handles.h"],
    tags = ["manual"],
    deps = [
        "//ops/engine/cuda",
        "@cuda//:cudnn",
    ],
)

joined_library(
    name = "primitives",
    srcs = [
        "cpu/onednn_gemm.cc",
        "cpu/openblas_gemm.cc",
        "cpu/sort_and_scan.cc",
    ],
    hdrs = ["launch_primitive.h"],
    deps = [
        ":gpu",
        ":kernel",
        "//ops/engine:tensor",
        "@conda//:onednn",
        "@conda//:openblas",
    ],
)

build_choice(
    name = "gpu",
    with_cuda = [
        ":cub",
        ":cublas",
    ],
)
