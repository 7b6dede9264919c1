cc_library(
    name = "data",
    srcs = [
        "csv_reader.cc",
        "dataset.cc",
        "libsvm.cc",
        "line_reader.cc",
        "sampling.cc",
        "table.cc",
        "tokens.cc",
    ],
    hdrs = [
        "csv_reader.h",
        "dataset.h",
        "libsvm.h",
        "line_reader.h",
        "sampling.h",
        "table.h",
        "tokens.h",
    ],
    visibility = ["//:runtime_users"],
    deps = [
        "//ops",
        "@conda//:utf8proc",
        "@conda//:zlib",
    ],
)
