load("//tools/build:layout.bzl", "later_folders")

# check.h without the toolkit as a dependency, for nvcc, which finds the toolkit's headers itself.
cc_library(
    name = "header",
    hdrs = ["check.h"],
    tags = ["manual"],
    visibility = later_folders(),
)

cc_library(
    name = "cuda",
    srcs = ["check.cc"],
    hdrs = ["library_memory.h"],
    tags = ["manual"],
    visibility = later_folders(),
    deps = [
        ":header",
        "//ops/base",
        "//ops/device:plain_headers",
        "@cuda//:runtime",
    ],
)

cc_library(
    name = "backend",
    srcs = [
        "backend.cc",
        "event_clock.cc",
        "event_clock.h",
    ],
    tags = ["manual"],
    visibility = ["//ops/device:__pkg__"],
    deps = [":cuda"],
)
