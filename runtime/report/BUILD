load("//tools/build:joined.bzl", "joined_library")

joined_library(
    name = "report",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:runtime_users"],
    deps = [
        "//runtime/checkpoint",
        "//runtime/data",
    ],
)
