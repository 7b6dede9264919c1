load("//tools/build:tests.bzl", "lockstep_test")

lockstep_test(name = "print_test")
