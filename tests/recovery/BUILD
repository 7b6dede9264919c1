load("//tools/build:tests.bzl", "lockstep_test")

lockstep_test(
    name = "recovery_test",
    timeout = "long",
    data = [
        "//tests/fixtures",
        "//tests/recovery/faulty:faulty_job",
        "//tests/support:hosts",
    ],
    # Its jobs have short deadlines, which a busy machine would miss.
    tags = ["exclusive"],
    deps = ["//tests/support:command"],
)
