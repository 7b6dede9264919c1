load("//tools/build:kernels.bzl", "kernel_library")

package(default_visibility = ["//:ops_users"])

kernel_library(
    name = "row_merge_kernels",
    srcs = ["row_merge_kernels.cc"],
    hdrs = ["row_merge_kernels.h"],
)

cc_library(
    name = "row_merge",
    srcs = ["row_merge.cc"],
    hdrs = ["row_merge.h"],
    deps = [
        ":row_merge_kernels",
        "//ops/engine:tensor",
        "//ops/primitives",
    ],
)

kernel_library(
    name = "sparse_kernels",
    srcs = ["sparse_kernels.cc"],
    hdrs = ["sparse_kernels.h"],
)

cc_library(
    name = "sparse",
    srcs = [
        "csr_product.cc",
        "lookup.cc",
        "storage.cc",
    ],
    hdrs = [
        "csr_product.h",
        "sparse.h",
    ],
    deps = [
        ":row_merge",
        ":sparse_kernels",
        "//ops/elementwise",
        "//ops/engine",
        "//ops/reduce",
        "//ops/shape",
    ],
)
