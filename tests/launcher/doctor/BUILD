load("//tools/build:tests.bzl", "lockstep_test")

cc_binary(
    name = "fake_verbs.so",
    testonly = True,
    srcs = ["verbs/fake_verbs.cc"],
    linkshared = True,
)

lockstep_test(
    name = "doctor_test",
    data = [":fake_verbs.so"],
    deps = ["//launcher/doctor"],
)
