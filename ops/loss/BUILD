load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "loss",
    hdrs = [
        "loss.h",
        "loss_count.h",
        "repeated_classes.h",
    ],
    deps = [
        "//ops/autograd",
        "//ops/broadcast",
        "//ops/device",
        "//ops/elementwise",
        "//ops/linalg",
        "//ops/primitives",
        "//ops/ragged",
        "//ops/shape",
        "//ops/tensor",
    ],
)
