load("//tools/build:joined.bzl", "joined_library")

joined_library(
    name = "spawn",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:launcher_users"],
    deps = ["//runtime/train"],
)
