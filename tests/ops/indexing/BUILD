load("//tools/build:tests.bzl", "lockstep_test")

lockstep_test(name = "indexing_test")
