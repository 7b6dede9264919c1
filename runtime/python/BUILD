load("//tools/build:joined.bzl", "joined")

# Only tools/wheel builds it, so that nothing else needs Python.
cc_binary(
    name = "_native.abi3.so",
    srcs = joined(
        name = "native",
        srcs = glob([
            "*.cc",
            "*.h",
        ]),
    ),
    additional_linker_inputs = ["exports.lds"],
    linkopts = ["-Wl,--version-script=$(location exports.lds)"],
    linkshared = True,
    tags = ["manual"],
    deps = [
        "//comm/group",
        "//comm/sparse",
        "//comm/transport",
        "//ops/device",
        "//ops/sparse",
        "//ops/tensor",
        "//runtime/ingest/arrow",
        "//runtime/job",
        "//runtime/world",
        "@python//:nanobind",
    ],
)
