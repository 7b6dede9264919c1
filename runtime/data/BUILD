cc_library(
    name = "data",
    srcs = [
        "dataset.cc",
        "libsvm.cc",
        "line_reader.cc",
        "sampling.cc",
    ],
    hdrs = [
        "dataset.h",
        "libsvm.h",
        "line_reader.h",
        "sampling.h",
    ],
    visibility = ["//:runtime_users"],
    deps = [
        "//ops",
        "@conda//:zlib",
    ],
)
