load("//tools/build:tests.bzl", "lockstep_test")

lockstep_test(
    name = "optim_test",
    ranks = [3],
)
