load("//tools/build:layout.bzl", "folder_library")

cc_library(
    name = "interface",
    hdrs = [
        "include/lockstep_plugin.h",
        "include/lockstep_plugin_cpp.h",
    ],
    includes = ["include"],
    visibility = ["//visibility:public"],
)

folder_library(
    name = "plugin",
    hdrs = [
        "plugin.h",
        "stateful_operator.h",
    ],
    implementation_deps = [":interface"],
    deps = [
        "//ops/autograd",
        "//ops/base",
        "//ops/device",
        "//ops/sparse",
        "//ops/tensor",
    ],
)
