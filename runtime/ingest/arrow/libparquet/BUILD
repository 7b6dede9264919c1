cc_binary(
    name = "liblockstep_parquet.so",
    srcs = [
        "dictionary_strings.cc",
        "dictionary_strings.h",
        "parquet_api.cc",
        "//runtime/ingest/arrow:parquet_api.h",
    ],
    additional_linker_inputs = ["exports.lds"],
    linkopts = [
        "-Wl,-soname,liblockstep_parquet.so",
        "-Wl,--version-script=$(location exports.lds)",
        "-Wl,--no-undefined",
    ],
    linkshared = True,
    visibility = ["//runtime/ingest/arrow:__pkg__"],
    deps = ["@parquet"],
)
