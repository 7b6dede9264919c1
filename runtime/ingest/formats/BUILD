load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "formats",
    hdrs = [
        "idx_format.h",
        "labels.h",
        "libsvm.h",
        "libsvm_format.h",
        "tabular_files.h",
        "tabular_format.h",
        "tabular_recipe.h",
        "tabular_sample.h",
        "text_formats.h",
    ],
    deps = [
        "//ops/autograd",
        "//ops/tensor",
        "//runtime/data",
        "//runtime/ingest/rows",
        "//runtime/ingest/text",
        "//runtime/io",
    ],
)
