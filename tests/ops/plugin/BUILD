load("//tools/build:tests.bzl", "lockstep_test")

lockstep_test(
    name = "plugin_test",
    data = [
        "abi_v1/lockstep_plugin.h",
        "//examples/plugins:counting_lookup.so",
        "//examples/plugins:csr_transpose.c",
        "//examples/plugins:csr_transpose.so",
        "//tests/ops/plugin/faulty",
    ] + select({
        "//tools/build:simulated": [],
        "//tools/build:cuda": ["//examples/plugins:soft_shrink.so"],
        "//conditions:default": [],
    }),
    ranks = [3],
)
