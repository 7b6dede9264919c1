load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "base",
    hdrs = [
        "environment.h",
        "error.h",
        "range.h",
        "stopwatch.h",
    ],
    deps = ["@conda//:abseil"],
)
