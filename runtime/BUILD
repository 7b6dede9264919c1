cc_library(
    name = "lockstep",
    hdrs = ["lockstep.h"],
    visibility = [
        "//:__pkg__",
        "//:runtime_users",
    ],
    deps = ["//runtime/train"],
)
