load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "text",
    hdrs = [
        "csv_reader.h",
        "line_reader.h",
        "numbers.h",
        "remark.h",
        "source.h",
        "tabular_layout.h",
        "tabular_reader.h",
        "tabular_start.h",
        "tokens.h",
    ],
    deps = [
        "//ops/base",
        "//runtime/io",
        "@conda//:iconv",
        "@conda//:utf8proc",
        "@conda//:zlib",
    ],
)
