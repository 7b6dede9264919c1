cc_library(
    name = "models",
    srcs = [
        "built_in_model.cc",
        "factorization_machine.cc",
        "fm.cc",
        "settings.cc",
    ],
    hdrs = [
        "built_in_model.h",
        "factorization_machine.h",
        "fm.h",
        "settings.h",
    ],
    visibility = ["//:runtime_users"],
    deps = ["//runtime/train"],
)
