package(default_visibility = ["//tests:__subpackages__"])

exports_files(["a9a.toml"])

cc_binary(
    name = "own_model",
    srcs = ["own_model.cc"],
    deps = ["//:lockstep"],
)
