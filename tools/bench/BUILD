cc_binary(
    name = "csr_arithmetic",
    srcs = ["csr_arithmetic.cc"],
    deps = ["//:lockstep"],
)
