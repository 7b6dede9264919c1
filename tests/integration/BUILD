load("//tools/build:tests.bzl", "lockstep_test")

lockstep_test(
    name = "integration_test",
    # With LOCKSTEP_DATA it trains on public data, for some minutes.
    timeout = "long",
    data = [
        "//examples:embedded",
        "//examples:jobs",
        "//examples:learned_solver",
        "//examples:matrix_completion",
        "//examples:own_loop",
        "//examples:own_model",
        "//examples:pruned_layer",
        "//examples:sasrec",
        "//launcher:lockstep",
        "//tests/fixtures",
    ],
    deps = ["//tests/support:command"],
)
