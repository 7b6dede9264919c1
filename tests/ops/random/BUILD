load("//tools/build:tests.bzl", "lockstep_test")

lockstep_test(name = "random_test")
