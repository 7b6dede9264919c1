[
    cc_binary(
        name = name,
        srcs = [
            name + ".cc",
            "timing.h",
        ],
        data = ["//examples/plugins:counting_lookup.so"] if name == "plugin_call" else [],
        deps = ["//:lockstep"],
    )
    for name in [
        "checkpoint",
        "csr_arithmetic",
        "instrumentation",
        "plugin_call",
        "score_row",
        "shard_counts",
        "svd",
        "tokenize",
    ]
]
