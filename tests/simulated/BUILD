# Tests of Lockstep that need the simulated device's counts or its injected faults.

load("//tools/build:joined.bzl", "joined")
load("//tools/build:kernels.bzl", "SIMULATED_ONLY")

cc_test(
    name = "simulated_test",
    srcs = joined(
        name = "simulated_test",
        srcs = glob(["*.cc"]),
    ),
    copts = ["-O0"],
    # Its jobs have short deadlines, which a busy machine would miss.
    tags = ["exclusive"],
    target_compatible_with = SIMULATED_ONLY,
    deps = [
        "//tests/simulator",
        "//tests/support:command",
    ],
)

# Rank 1 has GPU 1, which a thread that never selected one would miss.
sh_test(
    name = "simulated_test_on_2_ranks",
    srcs = ["//tests/support:run.sh"],
    args = [
        "launcher/lockstep run -n 2 --",
        "$(rootpath :simulated_test)",
        "--gtest_filter=BackendTest.*",
    ],
    data = [
        ":simulated_test",
        "//launcher:lockstep",
    ],
    env = {"LOCKSTEP_SHARE_GPU": "1"},
    target_compatible_with = SIMULATED_ONLY,
)
