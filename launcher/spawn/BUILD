cc_library(
    name = "spawn",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:launcher_users"],
    deps = ["//runtime/train"],
)
