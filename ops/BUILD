cc_library(
    name = "ops",
    visibility = ["//:ops_users"],
    deps = [
        "//ops/control",
        "//ops/conv",
        "//ops/elementwise",
        "//ops/engine",
        "//ops/linalg",
        "//ops/loss",
        "//ops/ragged",
        "//ops/random",
        "//ops/reduce",
        "//ops/rnn",
        "//ops/shape",
        "//ops/sparse",
    ],
)
