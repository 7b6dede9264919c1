"""Bazel's own packages load this rule, and Lockstep builds none of its targets."""

def bzl_library(name, srcs = [], **_unused):
    native.filegroup(name = name, srcs = srcs)
