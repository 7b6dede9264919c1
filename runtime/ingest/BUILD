load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "ingest",
    hdrs = [
        "archive.h",
        "cache_builder.h",
        "cell.h",
        "columns.h",
        "data_files.h",
        "dates.h",
        "feature_encoder.h",
        "file_lists.h",
        "labels.h",
        "numbers.h",
        "remark.h",
        "row_cache.h",
        "row_datasets.h",
        "row_format.h",
        "row_source.h",
        "tabular_sample.h",
        "tokens.h",
        "utf8.h",
    ],
    deps = [
        "//comm/group",
        "//ops/autograd",
        "//ops/base",
        "//ops/tensor",
        "//runtime/data",
        "//runtime/io",
        "@conda//:utf8proc",
    ],
)
