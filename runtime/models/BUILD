cc_library(
    name = "models",
    srcs = [
        "built_in_model.cc",
        "factorization_machine.cc",
        "fm.cc",
        "lstm_classifier.cc",
        "lstm_lm.cc",
        "settings.cc",
        "text_model.cc",
    ],
    hdrs = [
        "built_in_model.h",
        "factorization_machine.h",
        "fm.h",
        "lstm_classifier.h",
        "lstm_lm.h",
        "settings.h",
        "text_model.h",
    ],
    visibility = ["//:runtime_users"],
    deps = ["//runtime/train"],
)
