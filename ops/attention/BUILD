load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "attention",
    hdrs = [
        "attend.h",
        "attention.h",
        "rotary.h",
    ],
    kernel_hdrs = [
        "arguments.h",
        "highway_product.h",
        "//ops/random:philox.h",
    ],
    deps = [
        "//ops/autograd",
        "//ops/device",
        "//ops/linalg",
        "//ops/primitives",
        "//ops/ragged",
        "//ops/random",
        "//ops/shape",
        "//ops/tensor",
    ],
)
