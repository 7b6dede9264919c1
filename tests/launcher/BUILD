load("//tools/build:tests.bzl", "lockstep_test")

lockstep_test(
    name = "launcher_test",
    deps = ["//launcher/commands"],
)
