load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "text",
    hdrs = [
        "csv_reader.h",
        "line_reader.h",
        "line_source.h",
        "plain_text_source.h",
        "tabular_files.h",
        "tabular_sampling.h",
        "tabular_source.h",
        "tabular_start.h",
    ],
    deps = [
        "//runtime/ingest",
        "//runtime/io",
        "@conda//:iconv",
        "@conda//:zlib",
    ],
)
