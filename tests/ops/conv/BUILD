load("//tools/build:tests.bzl", "lockstep_test", "rerun_test")

lockstep_test(name = "conv_test")

# oneDNN has other kernels for older processors.
[
    rerun_test(
        name = "conv_test_with_" + instructions.lower(),
        args = ["--gtest_filter=*Convolve*"],
        binary = "conv_test",
        env = {"ONEDNN_MAX_CPU_ISA": instructions},
    )
    for instructions in [
        "AVX2",
        "SSE41",
    ]
]
