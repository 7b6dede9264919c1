# Written by tools/update-golden.
filegroup(
    name = "golden",
    srcs = glob([
        "*.json",
        "*.safetensors",
    ]),
    visibility = ["//tests:__subpackages__"],
)

filegroup(
    name = "parquet_files",
    srcs = glob(["parquet/*"]),
    visibility = ["//tests:__subpackages__"],
)
