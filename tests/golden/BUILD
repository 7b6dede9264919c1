# Written by tools/update-golden.
filegroup(
    name = "golden",
    srcs = glob([
        "*.json",
        "*.safetensors",
    ]),
    visibility = ["//tests:__subpackages__"],
)
