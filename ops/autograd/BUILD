load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "autograd",
    hdrs = [
        "gradient_slot.h",
        "tape.h",
    ],
    deps = [
        "//ops/device",
        "//ops/tensor",
    ],
)
