load("//tools/build:tests.bzl", "lockstep_test")

lockstep_test(
    name = "integration_test",
    data = [
        "//examples:a9a.toml",
        "//examples:own_model",
        "//launcher:lockstep",
        "//tests/fixtures",
    ],
    deps = ["//launcher"],
)
