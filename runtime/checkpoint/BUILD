cc_library(
    name = "checkpoint",
    srcs = [
        "output_file.cc",
        "safetensors.cc",
        "safetensors_file.cc",
    ],
    hdrs = [
        "output_file.h",
        "safetensors.h",
        "safetensors_file.h",
    ],
    visibility = ["//:runtime_users"],
    deps = ["//runtime/nn"],
)
