load("//tools/build:layout.bzl", "folder_library", "later_folders")

# For code that describes data to NVIDIA's libraries, and must link no kernel.
cc_library(
    name = "dtype",
    hdrs = ["dtype.h"],
    visibility = later_folders(),
)

folder_library(
    name = "tensor",
    hdrs = [
        "dlpack.h",
        "dlpack_on_stream.h",
        "dtype.h",
        "in_place.h",
        "launch.h",
        "launch_primitive.h",
        "open_tape.h",
        "row_merge.h",
        "scalar.h",
        "shape.h",
        "shard.h",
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
