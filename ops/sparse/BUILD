load("//tools/build:joined.bzl", "joined_library")
load("//tools/build:kernels.bzl", "build_choice", "kernel_library")

package(default_visibility = ["//:ops_users"])

cc_library(
    name = "group_sums",
    hdrs = ["groups.h"],
    textual_hdrs = ["group_sums.h"],
    deps = ["//ops/primitives:kernel"],
)

kernel_library(
    name = "row_merge_kernels",
    deps = [":group_sums"],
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

kernel_library(name = "structure_kernels")

cc_library(
    name = "structure",
    srcs = ["structure.cc"],
    hdrs = ["structure.h"],
    deps = [
        ":structure_kernels",
        "//ops/engine",
    ],
)

cc_library(
    name = "cusparse_header",
    hdrs = ["cusparse/cusparse_products.h"],
    deps = ["//ops/engine:tensor"],
)

cc_library(
    name = "cusparse_descriptors",
    srcs = ["cusparse/sparse_descriptors.cc"],
    hdrs = ["cusparse/sparse_descriptors.h"],
    tags = ["manual"],
    deps = [
        "//ops/engine:basics",
        "@cuda//:cusparse",
    ],
)

cc_library(
    name = "with_cusparse",
    srcs = ["cusparse/cusparse_products.cc"],
    tags = ["manual"],
    deps = [
        ":cusparse_descriptors",
        ":cusparse_header",
        ":structure",
        "//ops/engine/cuda",
    ],
)

cc_library(
    name = "without_cusparse",
    srcs = ["cusparse/without_cusparse.cc"],
    deps = [":cusparse_header"],
)

build_choice(
    name = "cusparse",
    with_cuda = [":with_cusparse"],
    without_cuda = [":without_cusparse"],
)

kernel_library(
    name = "sparse_kernels",
    deps = [":group_sums"],
)

joined_library(
    name = "sparse",
    srcs = [
        "convert.cc",
        "csr_product.cc",
        "lookup.cc",
        "storage.cc",
    ],
    hdrs = [
        "csr_product.h",
        "sparse.h",
    ],
    deps = [
        ":cusparse",
        ":cusparse_header",
        ":row_merge",
        ":sparse_kernels",
        ":structure",
        "//ops/elementwise",
        "//ops/engine",
        "//ops/reduce",
        "//ops/shape",
    ],
)
