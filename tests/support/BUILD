load("//tools/build:joined.bzl", "joined_library")

package(default_visibility = ["//tests:__subpackages__"])

exports_files([
    "run.sh",
    "hosts",
])

joined_library(
    name = "support",
    testonly = True,
    srcs = glob(
        ["*.cc"],
        exclude = ["command.cc"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["command.h"],
    ),
    copts = ["-O0"],
    deps = [
        "//runtime:lockstep",
        "@conda//:googletest",
    ],
    # Nothing refers to the operator tests by name.
    alwayslink = True,
)

# Hidden behind this library, so that all builds share the tests' objects.
cc_library(
    name = "simulator_skips",
    testonly = True,
    implementation_deps = select({
        "//tools/build:simulated": ["//tests/simulator:skipped_tests"],
        "//conditions:default": [],
    }),
)

cc_library(
    name = "command",
    testonly = True,
    srcs = ["command.cc"],
    hdrs = ["command.h"],
    copts = ["-O0"],
    data = ["//launcher:lockstep"],
    deps = [
        ":support",
        "//launcher/spawn",
    ],
)
