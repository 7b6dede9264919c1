load("//tools/build:layout.bzl", "folder_library", "later_folders")

exports_files(
    ["philox.h"],
    visibility = later_folders(),
)

folder_library(
    name = "random",
    hdrs = [
        "dropout_at_steps.h",
        "philox.h",
        "random.h",
        "random_shard.h",
    ],
    kernel_hdrs = ["philox.h"],
    deps = [
        "//ops/autograd",
        "//ops/primitives",
        "//ops/tensor",
    ],
)
