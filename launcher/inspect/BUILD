load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "inspect",
    hdrs = ["inspect.h"],
    deps = [
        "//runtime/checkpoint",
        "//runtime/ingest",
        "//runtime/ingest/idx",
        "//runtime/ingest/libsvm",
        "//runtime/ingest/schema",
        "//runtime/ingest/tabular",
        "//runtime/ingest/text",
        "//runtime/io",
        "//runtime/job",
        "//runtime/observe",
        "//runtime/world",
    ],
)
