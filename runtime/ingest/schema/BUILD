load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "schema",
    hdrs = [
        "column_choices.h",
        "column_summary.h",
        "fit_schema.h",
        "hashed_recipe.h",
        "histogram.h",
        "schema.h",
        "schema_encoder.h",
        "summarize.h",
        "typed_cell.h",
        "value_counts.h",
    ],
    deps = [
        "//comm/group",
        "//runtime/data",
        "//runtime/ingest",
        "//runtime/io",
    ],
)
