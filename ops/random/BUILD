load("//tools/build:kernels.bzl", "kernel_library")

package(default_visibility = ["//:ops_users"])

kernel_library(
    name = "random_kernels",
    srcs = ["random_kernels.cc"],
    hdrs = [
        "philox.h",
        "random_kernels.h",
    ],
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
