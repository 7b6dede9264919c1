load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "world",
    hdrs = [
        "host.h",
        "join.h",
        "placement.h",
        "stop_signals.h",
        "world.h",
    ],
    # For timer_create, before glibc 2.34.
    linkopts = ["-lrt"],
    deps = [
        "//comm/group",
        "//comm/transport",
        "//ops/base",
        "//ops/device",
    ],
)
