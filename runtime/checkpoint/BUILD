load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "checkpoint",
    hdrs = [
        "checkpoint_folder.h",
        "plugin_states.h",
        "run_folder.h",
    ],
    deps = [
        "//comm/group",
        "//ops/base",
        "//ops/plugin",
        "//runtime/io",
        "//runtime/world",
    ],
)
