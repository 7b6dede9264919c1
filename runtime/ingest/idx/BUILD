load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "idx",
    hdrs = ["idx_source.h"],
    deps = [
        "//runtime/ingest",
        "//runtime/ingest/text",
    ],
)
