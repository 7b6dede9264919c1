load("//tools/build:tests.bzl", "lockstep_test")

lockstep_test(name = "conv_test")

# oneDNN has other kernels for older processors.
[
    sh_test(
        name = "conv_test_with_" + instructions.lower(),
        srcs = ["//tests/support:run.sh"],
        args = [
            "$(rootpath :conv_test)",
            "--gtest_filter=*Convolve*",
        ],
        data = [":conv_test"],
        env = {"ONEDNN_MAX_CPU_ISA": instructions},
    )
    for instructions in [
        "AVX2",
        "SSE41",
    ]
]
