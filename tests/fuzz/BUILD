# tools/fuzz builds these with Clang and its sanitizers. Here they are only kept compiling.
cc_library(
    name = "fuzz",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    copts = ["-O0"],
    linkstatic = True,
    deps = [
        "//launcher/inspect",
        "//runtime/ingest/arrow",
        "//runtime/ingest/subword",
    ],
)
