"""Bazel's own packages load these rules, and Lockstep builds none of their targets."""

def _placeholder(name, **_unused):
    native.filegroup(name = name)

py_binary = _placeholder
py_library = _placeholder
py_runtime_pair = _placeholder
py_test = _placeholder
