cc_library(
    name = "control",
    srcs = ["control_flow.cc"],
    hdrs = ["control_flow.h"],
    visibility = ["//:ops_users"],
    deps = ["//ops/shape"],
)
