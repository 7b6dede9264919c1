load("//tools/build:tests.bzl", "lockstep_test")

lockstep_test(
    name = "replay_test",
    ranks = [
        2,
        4,
    ],
)
