package(default_visibility = ["//:launcher_users"])

cc_library(
    name = "job_file",
    srcs = ["job_file.cc"],
    hdrs = ["job_file.h"],
    deps = ["//runtime/models"],
)

cc_library(
    name = "launcher",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "job_file.cc",
            "main.cc",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["job_file.h"],
    ),
    # No shared library may hold start_up.cc's hook.
    linkstatic = True,
    deps = [
        ":job_file",
        "//launcher/doctor",
        "//launcher/inspect",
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
