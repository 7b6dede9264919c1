load("//tools/build:layout.bzl", "folder_library", "nvidia_library")

nvidia_library(
    name = "cusolver",
    srcs = ["cusolver/cusolver_svd.cc"],
    cuda_deps = [
        "//ops/device/cuda",
        "@cuda//:cusolver",
    ],
    without_cuda = ["cusolver/without_cusolver.cc"],
    deps = ["//ops/shape"],
)

folder_library(
    name = "linalg",
    hdrs = [
        "cross.h",
        "gemm.h",
        "matmul.h",
        "sublayers.h",
        "svd.h",
        "top_products.h",
    ],
    deps = [
        ":cusolver",
        "//ops/autograd",
        "//ops/base",
        "//ops/broadcast",
        "//ops/device",
        "//ops/elementwise",
        "//ops/indexing",
        "//ops/pattern",
        "//ops/primitives",
        "//ops/reduce",
        "//ops/shape",
        "//ops/sparse",
        "//ops/tensor",
        "@conda//:openblas",
    ],
)
