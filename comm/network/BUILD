load("//tools/build:joined.bzl", "joined_library")

package(default_visibility = ["//:comm_users"])

joined_library(
    name = "network",
    srcs = [
        "network.cc",
        "rdma.cc",
    ],
    hdrs = [
        "network.h",
        "rdma.h",
    ],
    deps = ["@conda//:abseil"],
)
