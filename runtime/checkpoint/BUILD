load("//tools/build:joined.bzl", "joined_library")

joined_library(
    name = "checkpoint",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:runtime_users"],
    deps = ["//runtime/nn"],
)
