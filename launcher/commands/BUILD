load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "commands",
    hdrs = [
        "commands.h",
        "scaling_command.h",
    ],
    deps = [
        "//comm/group",
        "//launcher/bench",
        "//launcher/doctor",
        "//launcher/inspect",
        "//launcher/spawn",
        "//runtime:lockstep",
        "//runtime/checkpoint",
        "//runtime/ingest",
        "//runtime/ingest/text",
        "//runtime/io",
        "//runtime/job",
        "//runtime/observe",
        "//runtime/world",
    ],
)
