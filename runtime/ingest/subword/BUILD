load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "subword",
    hdrs = ["tokenizer.h"],
    deps = [
        "//ops/base",
        "//runtime/ingest",
        "//runtime/ingest/text",
        "//runtime/io",
        "@conda//:pcre2",
        "@conda//:utf8proc",
    ],
)
