package(default_visibility = ["//visibility:public"])

cc_library(
    name = "nanobind",
    srcs = ["nanobind/src/nb_combined.cpp"],
    hdrs = glob([
        "nanobind/ext/robin_map/include/**",
        "nanobind/include/**",
        "python/**/*.h",
    ]),
    copts = [
        "-fno-strict-aliasing",
        "-w",
    ],
    defines = [
        "NB_COMPACT_ASSERTIONS",
        # The extension has a C++ library of its own, so it shares no types with other extensions.
        "NB_DOMAIN=lockstep",
        "Py_LIMITED_API=0x030C0000",
    ],
    includes = [
        "nanobind/ext/robin_map/include",
        "nanobind/include",
        "python",
    ],
    textual_hdrs = glob(["nanobind/src/*"]),
)
