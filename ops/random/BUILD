load("//tools/build:kernels.bzl", "kernel_library")

package(default_visibility = ["//:ops_users"])

kernel_library(
    name = "random_kernels",
    hdrs = ["philox.h"],
)

cc_library(
    name = "random",
    srcs = ["random.cc"],
    hdrs = [
        "dropout_at_steps.h",
        "random.h",
    ],
    deps = [
        ":random_kernels",
        "//ops/engine",
    ],
)
