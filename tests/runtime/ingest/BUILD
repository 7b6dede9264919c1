load("//tools/build:tests.bzl", "lockstep_test")

lockstep_test(
    name = "ingest_test",
    ranks = [3],
)
