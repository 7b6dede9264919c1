package(default_visibility = ["//:ops_users"])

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
