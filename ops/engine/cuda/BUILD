# For nvcc, which finds the toolkit's headers itself.
cc_library(
    name = "header",
    hdrs = ["check.h"],
    tags = ["manual"],
    visibility = ["//:ops_users"],
)

cc_library(
    name = "cuda",
    srcs = ["check.cc"],
    hdrs = ["library_memory.h"],
    tags = ["manual"],
    visibility = ["//:ops_users"],
    deps = [
        ":header",
        "//ops/engine:basics",
        "@cuda//:runtime",
    ],
)

cc_library(
    name = "backend",
    srcs = [
        "backend.cc",
        "event_clock.cc",
        "event_clock.h",
    ],
    tags = ["manual"],
    visibility = ["//ops/engine:__pkg__"],
    deps = [":cuda"],
)
