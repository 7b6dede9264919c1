FLAWS = [
    "operators",
    "innocent",
    "other_version",
    "repeated_name",
    "no_entry",
]

[
    cc_binary(
        name = flaw + ".so",
        testonly = True,
        srcs = ["faulty.cc"],
        copts = ["-O0"],
        linkshared = True,
        local_defines = [flaw.upper()],
        deps = ["//ops/plugin:interface"],
    )
    for flaw in FLAWS
]

filegroup(
    name = "faulty",
    testonly = True,
    srcs = [flaw + ".so" for flaw in FLAWS],
    visibility = ["//tests/ops/plugin:__pkg__"],
)
