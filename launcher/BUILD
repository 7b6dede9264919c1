package(default_visibility = ["//:launcher_users"])

cc_library(
    name = "launcher",
    srcs = glob(
        ["*.cc"],
        exclude = ["main.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//launcher/doctor",
        "//launcher/spawn",
        "//runtime:lockstep",
        "//runtime/models",
    ],
)

cc_binary(
    name = "lockstep",
    srcs = ["main.cc"],
    deps = [":launcher"],
)
