load("//tools/build:joined.bzl", "joined_library")

joined_library(
    name = "nn",
    srcs = [
        "layers.cc",
        "module.cc",
    ],
    hdrs = [
        "layers.h",
        "module.h",
    ],
    visibility = ["//:runtime_users"],
    deps = ["//ops"],
)
