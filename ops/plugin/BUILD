load("//tools/build:joined.bzl", "joined_library")

cc_library(
    name = "interface",
    hdrs = [
        "include/lockstep_plugin.h",
        "include/lockstep_plugin_cpp.h",
    ],
    includes = ["include"],
    visibility = ["//visibility:public"],
)

joined_library(
    name = "plugin",
    srcs = [
        "plugin.cc",
        "plugin_call.cc",
        "plugin_call.h",
        "registry.cc",
        "registry.h",
        "stateful_operator.cc",
    ],
    hdrs = [
        "plugin.h",
        "stateful_operator.h",
    ],
    implementation_deps = [":interface"],
    visibility = ["//:ops_users"],
    deps = ["//ops/sparse"],
)
