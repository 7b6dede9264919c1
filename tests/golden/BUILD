# Written by tools/update-golden.
filegroup(
    name = "golden",
    srcs = glob(["*.safetensors"]),
    visibility = ["//tests:__subpackages__"],
)
