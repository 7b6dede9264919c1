load("//tools/build:joined.bzl", "joined_library")

joined_library(
    name = "inspect",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:launcher_users"],
    deps = ["//launcher:job_file"],
)
