load("//tools/build:tests.bzl", "lockstep_test")

lockstep_test(
    name = "slurm_test",
    timeout = "long",
    data = [
        "cluster",
        "//examples:jobs",
        "//tests/recovery/faulty:faulty_job",
    ],
    # Slurm cannot run in the sandbox's user namespace.
    tags = [
        "exclusive",
        "no-sandbox",
    ],
    deps = ["//tests/support:command"],
)
