load("//tools/build:joined.bzl", "joined_library")

joined_library(
    name = "models",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:runtime_users"],
    deps = ["//runtime/train"],
)
