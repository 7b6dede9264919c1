cc_library(
    name = "device",
    tags = ["manual"],
    visibility = ["//visibility:public"],
)
