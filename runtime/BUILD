cc_library(
    name = "lockstep",
    hdrs = ["lockstep.h"],
    visibility = [
        "//:__pkg__",
        "//:runtime_users",
    ],
    deps = [
        "//ops/linalg:svd",
        "//runtime/models",
    ],
)

cc_binary(
    name = "liblockstep.so.0",
    additional_linker_inputs = ["exports.lds"],
    linkopts = [
        "-Wl,-soname,liblockstep.so.0",
        "-Wl,--version-script=$(location exports.lds)",
        "-Wl,--no-undefined",
    ],
    linkshared = True,
    deps = [":lockstep"],
)
