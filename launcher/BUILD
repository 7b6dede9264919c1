load("//tools/build:joined.bzl", "joined_library")

package(default_visibility = ["//:launcher_users"])

cc_library(
    name = "job_file",
    srcs = ["job_file.cc"],
    hdrs = ["job_file.h"],
    deps = ["//runtime/models"],
)

cc_library(
    name = "job",
    srcs = ["job.cc"],
    hdrs = ["job.h"],
    deps = [":job_file"],
)

joined_library(
    name = "launcher",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "job.cc",
            "job_file.cc",
            "main.cc",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = [
            "job.h",
            "job_file.h",
        ],
    ),
    # No shared library may hold start_up.cc's hook.
    linkstatic = True,
    deps = [
        ":job",
        "//launcher/doctor",
        "//launcher/inspect",
        "//launcher/scaling",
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
