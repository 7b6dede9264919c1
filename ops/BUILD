cc_library(
    name = "ops",
    visibility = ["//:ops_users"],
    deps = [
        "//ops/elementwise",
        "//ops/engine",
        "//ops/linalg",
        "//ops/loss",
        "//ops/random",
        "//ops/reduce",
        "//ops/shape",
        "//ops/sparse",
    ],
)
