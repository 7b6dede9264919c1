load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "tensor",
    hdrs = [
        "dlpack.h",
        "dtype.h",
        "in_place.h",
        "launch.h",
        "launch_primitive.h",
        "open_tape.h",
        "row_merge.h",
        "scalar.h",
        "shape.h",
        "storage.h",
        "tensor.h",
        "tensor_state.h",
        "trained_parameters.h",
    ],
    kernel_hdrs = ["dtype.h"],
    deps = [
        "//ops/base",
        "//ops/device",
        "//ops/primitives",
    ],
)
