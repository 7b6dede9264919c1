cc_library(
    name = "models",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:runtime_users"],
    deps = ["//runtime/train"],
)
