load("//tools/build:tests.bzl", "lockstep_test")

lockstep_test(
    name = "nn_test",
    ranks = [2],
)
