load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "bench",
    hdrs = [
        "bench.h",
        "options.h",
        "results.h",
    ],
    deps = [
        "//comm/group",
        "//comm/sparse",
        "//ops/base",
        "//ops/device",
        "//runtime:lockstep",
        "//runtime/data",
        "//runtime/ingest/text",
        "//runtime/io",
        "//runtime/job",
        "//runtime/nn",
        "//runtime/observe",
        "//runtime/train",
        "//runtime/world",
    ],
)
