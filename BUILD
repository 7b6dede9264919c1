alias(
    name = "lockstep",
    actual = "//runtime:lockstep",
    visibility = ["//visibility:public"],
)
