load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "spawn",
    hdrs = [
        "daemon_monitor.h",
        "elastic_hosts.h",
        "process.h",
        "rank_monitor.h",
        "spawn.h",
    ],
    deps = [
        "//comm/group",
        "//comm/transport",
        "//ops/base",
        "//runtime/checkpoint",
        "//runtime/ingest/text",
        "//runtime/observe",
        "//runtime/world",
    ],
)
