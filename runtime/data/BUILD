cc_library(
    name = "data",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:runtime_users"],
    deps = [
        "//ops",
        "//runtime/checkpoint",
        "@conda//:utf8proc",
        "@conda//:zlib",
    ],
)
