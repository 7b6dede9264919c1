# For tools/test-parquet.
cc_binary(
    name = "print_cells",
    srcs = ["print_cells.cc"],
    tags = ["manual"],
    deps = ["//runtime/ingest/tabular"],
)
