load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "base",
    hdrs = [
        "error.h",
        "range.h",
        "stopwatch.h",
    ],
    deps = ["@conda//:abseil"],
)
