cc_library(
    name = "train",
    srcs = [
        "evaluate.cc",
        "host.cc",
        "join.cc",
        "placement.cc",
        "run_log.cc",
        "train.cc",
        "world.cc",
    ],
    hdrs = [
        "evaluate.h",
        "host.h",
        "join.h",
        "placement.h",
        "run_log.h",
        "train.h",
        "world.h",
    ],
    visibility = ["//:runtime_users"],
    deps = [
        "//comm",
        "//runtime/checkpoint",
        "//runtime/data",
        "//runtime/nn",
        "//runtime/optim",
    ],
)
