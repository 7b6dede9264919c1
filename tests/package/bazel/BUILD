cc_binary(
    name = "own_model",
    srcs = ["own_model.cc"],
    copts = ["-std=c++20"],
    deps = ["@lockstep"],
)
