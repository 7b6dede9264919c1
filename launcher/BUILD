package(default_visibility = ["//:launcher_users"])

cc_library(
    name = "launcher",
    srcs = [
        "bench.cc",
        "commands.cc",
        "demo.cc",
        "job.cc",
        "job_file.cc",
        "output_relay.cc",
        "process.cc",
        "spawn.cc",
    ],
    hdrs = [
        "bench.h",
        "commands.h",
        "demo.h",
        "job.h",
        "job_file.h",
        "output_relay.h",
        "process.h",
        "spawn.h",
    ],
    deps = [
        "//runtime:lockstep",
        "//runtime/models",
    ],
)

cc_binary(
    name = "lockstep",
    srcs = ["main.cc"],
    deps = [":launcher"],
)
