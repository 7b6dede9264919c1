load("//tools/build:joined.bzl", "joined_library")
load("//tools/build:kernels.bzl", "SIMULATED_ONLY")

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "simulator",
    hdrs = ["simulator.h"],
)

# What g++ needs to compile a source that is written for nvcc.
cc_library(
    name = "device_code",
    hdrs = [
        "grid.h",
        "memory.h",
        "work.h",
    ],
    includes = ["include"],
    target_compatible_with = SIMULATED_ONLY,
    textual_hdrs = glob(["include/**"]),
    deps = ["@cuda//:headers"],
)

# The simulated device, which takes the place of NVIDIA's libraries in a program.
joined_library(
    name = "device",
    srcs = glob(
        [
            "*.cc",
            "*.h",
            "cuda/*",
            "nccl/*",
        ],
        exclude = ["skipped_tests.cc"],
    ),
    target_compatible_with = SIMULATED_ONLY,
    deps = [
        "@conda//:abseil",
        "@conda//:openblas",
        "@cuda//:headers",
        "@mpi",
    ],
    # Always linked, because counts.cc also takes over calls that MPI's library would serve.
    alwayslink = True,
)

cc_library(
    name = "skipped_tests",
    testonly = True,
    srcs = ["skipped_tests.cc"],
    copts = ["-O0"],
    target_compatible_with = SIMULATED_ONLY,
    deps = ["@conda//:googletest"],
    alwayslink = True,
)

cc_test(
    name = "simulator_test",
    srcs = glob(["tests/*.cc"]),
    copts = ["-O0"],
    linkopts = ["-lgtest_main"],
    target_compatible_with = SIMULATED_ONLY,
    deps = [
        ":device",
        ":device_code",
        ":simulator",
        "@conda//:googletest",
    ],
)
