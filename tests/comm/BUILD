load("//tools/build:tests.bzl", "lockstep_test")

lockstep_test(
    name = "comm_test",
    ranks = [
        2,
        3,
        4,
        8,
    ],
)
