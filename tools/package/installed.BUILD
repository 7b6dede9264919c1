package(default_visibility = ["//visibility:public"])

# Bazel puts links to all of these libraries in one folder, where they find each other.
cc_library(
    name = "lockstep",
    srcs = glob(
        ["lib/*.so*"],
        exclude = ["lib/liblockstep.so"],
    ),
    linkopts = ["-Wl,--allow-shlib-undefined"],
    deps = [":plugin"],
)

cc_library(
    name = "plugin",
    hdrs = glob(["include/**"]),
    includes = ["include"],
)
