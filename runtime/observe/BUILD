load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "observe",
    hdrs = [
        "charts.h",
        "comparison.h",
        "metrics.h",
        "outcome.h",
        "page.h",
        "profile.h",
        "profiler.h",
        "run_log.h",
        "run_report.h",
        "status_line.h",
        "trace.h",
    ],
    deps = [
        "//comm/gradients",
        "//comm/group",
        "//comm/sparse",
        "//ops/base",
        "//ops/device",
        "//ops/elementwise",
        "//ops/reduce",
        "//runtime/checkpoint",
        "//runtime/ingest/text",
        "//runtime/io",
        "//runtime/world",
    ],
)
