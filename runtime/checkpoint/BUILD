load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "checkpoint",
    hdrs = [
        "best_state.h",
        "checkpoint_folder.h",
        "checkpointer.h",
        "finite_weights.h",
        "held_file.h",
        "progress.h",
        "run_fingerprint.h",
        "run_folder.h",
        "sample_checksums.h",
    ],
    deps = [
        "//comm/gradients",
        "//comm/group",
        "//comm/sparse",
        "//ops/autograd",
        "//ops/base",
        "//ops/elementwise",
        "//ops/plugin",
        "//ops/reduce",
        "//ops/tensor",
        "//runtime/data",
        "//runtime/io",
        "//runtime/nn",
        "//runtime/optim",
        "//runtime/world",
    ],
)
