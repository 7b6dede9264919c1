load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "group",
    hdrs = [
        "collective_checker.h",
        "communicator.h",
        "hang_detector.h",
        "interruption.h",
        "job_control.h",
        "overlap_queue.h",
        "plain_collectives.h",
        "watchdog.h",
    ],
    deps = [
        "//comm/transport",
        "//ops/autograd",
        "//ops/base",
        "//ops/device",
        "//ops/primitives",
        "//ops/random",
        "//ops/tensor",
    ],
)
