cc_library(
    name = "nn",
    srcs = [
        "layers.cc",
        "module.cc",
    ],
    hdrs = [
        "layers.h",
        "module.h",
    ],
    visibility = ["//:runtime_users"],
    deps = ["//ops"],
)
