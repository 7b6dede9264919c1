load("//tools/build:tests.bzl", "lockstep_test")

# A package of its own, since the GPU bundle has no Parquet reader.
lockstep_test(
    name = "parquet_test",
    data = ["//tests/golden:parquet_files"],
    deps = ["//tests/support:command"],
)
