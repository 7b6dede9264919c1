cc_library(
    name = "checkpoint",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:runtime_users"],
    deps = ["//runtime/nn"],
)
