# Written by tools/update-golden.
filegroup(
    name = "golden",
    srcs = glob([
        "*.json",
        "*.safetensors",
        "hub/*/*",
    ]),
    visibility = ["//tests:__subpackages__"],
)

filegroup(
    name = "parquet_files",
    srcs = glob(["parquet/*"]),
    visibility = ["//tests:__subpackages__"],
)
