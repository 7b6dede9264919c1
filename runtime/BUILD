cc_library(
    name = "lockstep",
    hdrs = ["lockstep.h"],
    visibility = [
        "//:__pkg__",
        "//:runtime_users",
    ],
    deps = [
        "//ops/linalg:svd",
        "//runtime/train",
    ],
)
