load("//tools/build:tests.bzl", "lockstep_test")

lockstep_test(
    name = "sharded_test",
    ranks = [
        2,
        3,
        4,
        8,
    ],
    deps = ["//comm/sharded"],
)
