package(default_visibility = ["//tests:__subpackages__"])

exports_files(["run.sh"])

cc_library(
    name = "support",
    testonly = True,
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = ["-O0"],
    deps = [
        "//runtime:lockstep",
        "@conda//:googletest",
    ],
    # Nothing refers to the operator tests by name.
    alwayslink = True,
)
