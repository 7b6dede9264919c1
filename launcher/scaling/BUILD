load("//tools/build:joined.bzl", "joined_library")

joined_library(
    name = "scaling",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:launcher_users"],
    deps = ["//launcher:job"],
)
