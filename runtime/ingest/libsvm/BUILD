load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "libsvm",
    hdrs = [
        "libsvm.h",
        "libsvm_source.h",
    ],
    deps = [
        "//ops/autograd",
        "//ops/tensor",
        "//runtime/data",
        "//runtime/ingest",
        "//runtime/ingest/text",
    ],
)
