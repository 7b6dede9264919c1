load("@rules_cc//cc:defs.bzl", "cc_test")

# It needs --config=cuda and no GPU. It links no kernel, so nvcc never runs for it.
cc_test(
    name = "descriptors_test",
    timeout = "short",
    srcs = ["descriptors_test.cc"],
    copts = ["-O0"],
    tags = ["manual"],
    deps = [
        "//ops/conv:cudnn_descriptors",
        "//ops/rnn:cudnn_descriptors",
        "//ops/sparse:cusparse_descriptors",
        "@conda//:googletest",
    ],
)
