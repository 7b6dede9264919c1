load("//tools/build:joined.bzl", "joined_library")

joined_library(
    name = "data",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    visibility = ["//:runtime_users"],
    deps = [
        "//comm",
        "//ops",
        "//runtime/checkpoint",
        "@conda//:iconv",
        "@conda//:utf8proc",
        "@conda//:zlib",
    ],
)
