load("//tools/build:layout.bzl", "folder_library", "nvidia_library")

cc_library(
    name = "cusparse_descriptors",
    srcs = ["cusparse/sparse_descriptors.cc"],
    hdrs = ["cusparse/sparse_descriptors.h"],
    tags = ["manual"],
    visibility = ["//tests/nvidia:__pkg__"],
    deps = [
        "//ops/base",
        "//ops/tensor:dtype",
        "@cuda//:cusparse",
    ],
)

nvidia_library(
    name = "cusparse",
    srcs = ["cusparse/cusparse_products.cc"],
    cuda_deps = [
        "//ops/device/cuda",
        ":cusparse_descriptors",
    ],
    without_cuda = ["cusparse/without_cusparse.cc"],
    deps = ["//ops/pattern"],
)

folder_library(
    name = "sparse",
    hdrs = [
        "csr_product.h",
        "sparse.h",
    ],
    deps = [
        ":cusparse",
        "//ops/autograd",
        "//ops/base",
        "//ops/device",
        "//ops/pattern",
        "//ops/primitives",
        "//ops/shape",
        "//ops/tensor",
    ],
)
