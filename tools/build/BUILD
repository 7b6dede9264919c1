package(default_visibility = ["//visibility:public"])

# The CUDA back end, on real or on simulated devices.
config_setting(
    name = "cuda",
    define_values = {"cuda": "1"},
)

config_setting(
    name = "simulated",
    define_values = {
        "cuda": "1",
        "simulated": "1",
    },
)

# No platform has this. Bazel's own, in @platforms, would need the network.
constraint_setting(name = "compatibility")

constraint_value(
    name = "incompatible",
    constraint_setting = ":compatibility",
)
