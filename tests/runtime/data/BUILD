load("//tools/build:tests.bzl", "lockstep_test")

lockstep_test(
    name = "data_test",
    ranks = [3],
)
