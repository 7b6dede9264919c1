load("//tools/build:layout.bzl", "folder_library")

folder_library(
    name = "models",
    hdrs = glob(["*.h"]),
    hdrs = [
        "factorization_machine.h",
        "lstm_classifier.h",
        "lstm_encoder.h",
        "lstm_language_model.h",
        "resnet.h",
        "sparse_mlp.h",
    ],
    deps = [
        "//ops/control",
        "//ops/elementwise",
        "//ops/linalg",
        "//ops/reduce",
        "//ops/shape",
        "//ops/sparse",
        "//runtime/data",
        "//runtime/nn",
    ],
)
