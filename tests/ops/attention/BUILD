load("//tools/build:tests.bzl", "lockstep_test")

lockstep_test(
    name = "attention_test",
    deps = [
        "//ops/device",
        "//ops/linalg",
        "//ops/norm",
    ],
)
