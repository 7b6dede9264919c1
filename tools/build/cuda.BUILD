package(default_visibility = ["//visibility:public"])

exports_files(["nvcc.sh"])

cc_library(
    name = "runtime",
    hdrs = glob([
        "include/*.h",
        "include/*.hpp",
        "include/crt/**",
        "include/nv/**",
        "include/nvtx3/**",
    ]),
    includes = ["include"],
    linkopts = [
        "-L%{home}/lib64",
        "-Wl,-rpath,%{home}/lib64",
        "-lcudart",
        "-ldl",
    ],
)

cc_library(
    name = "cublas",
    linkopts = ["-lcublas"],
    deps = [":runtime"],
)

cc_library(
    name = "cudnn",
    linkopts = ["-lcudnn"],
    deps = [":runtime"],
)

cc_library(
    name = "cusolver",
    linkopts = ["-lcusolver"],
    deps = [":runtime"],
)

cc_library(
    name = "cusparse",
    linkopts = ["-lcusparse"],
    deps = [":runtime"],
)

cc_library(
    name = "nccl",
    linkopts = ["-lnccl"],
    deps = [":runtime"],
)
