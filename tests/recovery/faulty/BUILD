cc_binary(
    name = "faulty_job",
    srcs = ["faulty_job.cc"],
    copts = ["-O0"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//:lockstep"],
)
