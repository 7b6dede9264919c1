load("//tools/build:kernels.bzl", "nvcc_objects")

package(default_visibility = [
    "//tests:__subpackages__",
    "//tools/bench:__pkg__",
])

exports_files(["csr_transpose.c"])

cc_binary(
    name = "counting_lookup.so",
    srcs = ["counting_lookup.cc"],
    linkshared = True,
    deps = ["//ops/plugin:interface"],
)

cc_binary(
    name = "csr_transpose.so",
    srcs = ["csr_transpose.c"],
    linkshared = True,
    deps = ["//ops/plugin:interface"],
)

nvcc_objects(
    name = "soft_shrink_objects",
    srcs = ["soft_shrink.cu"],
    tags = ["manual"],
    deps = ["//ops/plugin:interface"],
)

cc_binary(
    name = "soft_shrink.so",
    srcs = [":soft_shrink_objects"],
    linkshared = True,
    tags = ["manual"],
    deps = ["@cuda//:runtime"],
)
