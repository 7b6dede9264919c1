workspace(name = "lockstep")

load("//tools/build:repositories.bzl", "conda_repository", "cuda_repository", "mpi_repository", "parquet_repository", "python_repository")

local_repository(
    name = "rules_cc",
    path = "tools/build/stand_ins/rules_cc",
)

local_repository(
    name = "bazel_skylib",
    path = "tools/build/stand_ins/bazel_skylib",
)

local_repository(
    name = "rules_python",
    path = "tools/build/stand_ins/rules_python",
)

conda_repository(name = "conda")

mpi_repository(name = "mpi")

parquet_repository(name = "parquet")

python_repository(name = "python")

cuda_repository(name = "cuda")

register_toolchains("@conda//:toolchain")
