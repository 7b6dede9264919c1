load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "io",
    hdrs = [
        "checksum.h",
        "glob.h",
        "json_nesting.h",
        "load_options.h",
        "named_tensor.h",
        "output_file.h",
        "safetensors.h",
        "safetensors_file.h",
    ],
    deps = [
        "//ops/autograd",
        "//ops/base",
        "//ops/shape",
        "//ops/sparse",
        "//ops/tensor",
        "@conda//:crc32c",
    ],
)
