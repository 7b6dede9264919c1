load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "rows",
    hdrs = [
        "row_builder.h",
        "row_cache.h",
        "row_datasets.h",
        "row_format.h",
    ],
    deps = [
        "//comm/group",
        "//ops/autograd",
        "//ops/tensor",
        "//runtime/data",
        "//runtime/ingest/text",
        "//runtime/io",
    ],
)
