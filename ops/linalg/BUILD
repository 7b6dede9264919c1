load("//tools/build:joined.bzl", "joined_library")
load("//tools/build:kernels.bzl", "build_choice")

package(default_visibility = ["//:ops_users"])

cc_library(
    name = "svd_solver",
    hdrs = ["svd_solver.h"],
    deps = ["//ops/shape"],
)

cc_library(
    name = "with_cusolver",
    srcs = ["cusolver/cusolver_svd.cc"],
    tags = ["manual"],
    deps = [
        ":svd_solver",
        "//ops/engine/cuda",
        "@cuda//:cusolver",
    ],
)

cc_library(
    name = "without_cusolver",
    srcs = ["cusolver/without_cusolver.cc"],
    deps = [":svd_solver"],
)

build_choice(
    name = "cusolver",
    with_cuda = [":with_cusolver"],
    without_cuda = [":without_cusolver"],
)

joined_library(
    name = "svd",
    srcs = [
        "lapack_svd.cc",
        "svd.cc",
    ],
    hdrs = ["svd.h"],
    deps = [
        ":cusolver",
        ":linalg",
        ":svd_solver",
        "//ops/reduce",
        "@conda//:openblas",
    ],
)

cc_library(
    name = "linalg",
    srcs = ["matmul.cc"],
    hdrs = [
        "gemm.h",
        "matmul.h",
    ],
    deps = [
        "//ops/elementwise:elementwise_kernels",
        "//ops/primitives",
        "//ops/reduce:fold",
        "//ops/shape",
        "//ops/sparse",
    ],
)
