load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "autograd",
    hdrs = [
        "activation.h",
        "gradient_slot.h",
        "tape.h",
        "tape_entry.h",
    ],
    deps = [
        "//ops/device",
        "//ops/tensor",
    ],
)
