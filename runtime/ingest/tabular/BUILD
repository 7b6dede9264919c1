load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "tabular",
    hdrs = ["tabular_format.h"],
    deps = [
        "//runtime/ingest",
        "//runtime/ingest/arrow",
        "//runtime/ingest/text",
    ],
)
