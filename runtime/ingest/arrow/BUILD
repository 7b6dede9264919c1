load("//tools/build:layout.bzl", "folder_library")

exports_files(
    ["parquet_api.h"],
    visibility = [":__subpackages__"],
)

folder_library(
    name = "arrow",
    # This puts the library on the search path of Bazel's programs. They call nothing in it by name,
    # so --as-needed drops the link, and they start without it.
    srcs = ["//runtime/ingest/arrow/libparquet:liblockstep_parquet.so"],
    hdrs = [
        "arrow_table.h",
        "memory_table.h",
        "parquet_api.h",
        "parquet_source.h",
        "shortest_decimal.h",
    ],
    deps = [
        "//runtime/ingest",
        "@parquet//:c_interface",
    ],
)
