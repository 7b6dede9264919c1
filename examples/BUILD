package(default_visibility = ["//tests:__subpackages__"])

filegroup(
    name = "jobs",
    srcs = glob([
        "*.sbatch",
        "*.toml",
    ]),
)

cc_binary(
    name = "learned_solver",
    srcs = ["learned_solver.cc"],
    deps = ["//:lockstep"],
)

cc_binary(
    name = "pruned_layer",
    srcs = ["pruned_layer.cc"],
    deps = ["//:lockstep"],
)

cc_binary(
    name = "matrix_completion",
    srcs = ["matrix_completion.cc"],
    deps = ["//:lockstep"],
)

cc_binary(
    name = "own_loop",
    srcs = ["own_loop.cc"],
    deps = ["//:lockstep"],
)

cc_binary(
    name = "own_model",
    srcs = ["own_model.cc"],
    deps = ["//:lockstep"],
)

cc_binary(
    name = "embedded",
    srcs = ["embedded.cc"],
    deps = [
        "//:lockstep",
        "@mpi",
    ],
)

cc_binary(
    name = "sasrec",
    srcs = ["sasrec.cc"],
    deps = ["//:lockstep"],
)
