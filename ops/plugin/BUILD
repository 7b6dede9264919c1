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
    ],
    hdrs = ["plugin.h"],
    implementation_deps = [":interface"],
    visibility = ["//:ops_users"],
    deps = ["//ops/sparse"],
)
