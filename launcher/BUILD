cc_binary(
    name = "lockstep",
    srcs = [
        "main.cc",
        "start_up.cc",
        "start_up.h",
    ],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//launcher/commands",
        "//launcher/spawn",
        "//ops/base",
        "//runtime/job",
        "//runtime/world",
    ],
)
