load("//tools/build:layout.bzl", "folder_library", "nvidia_library")

nvidia_library(
    name = "nccl",
    srcs = [
        "nccl/nccl_environment.cc",
        "nccl/nccl_environment.h",
        "nccl/nccl_transport.cc",
        "nccl/nccl_transport.h",
    ],
    cuda_deps = [
        "//comm/network",
        "//ops/device/cuda",
        "@cuda//:nccl",
    ],
    without_cuda = [
        "nccl/nccl_transport.h",
        "nccl/without_nccl.cc",
    ],
    deps = ["//ops/autograd"],
)

folder_library(
    name = "transport",
    srcs = [
        "mpi/mpi_check.h",
        "mpi/mpi_heartbeats.cc",
        "mpi/mpi_world.cc",
    ],
    hdrs = [
        "heartbeat.h",
        "membership.h",
        "message.h",
        "mpi/mpi_world.h",
        "mpi_communicator.h",
        "nccl/nccl_transport.h",
        "packed_transport.h",
        "reduction.h",
        "staged_transport.h",
        "transport.h",
    ],
    implementation_deps = ["@mpi"],
    deps = [
        ":nccl",
        "//ops/autograd",
        "//ops/base",
        "//ops/device",
        "//ops/tensor",
    ],
)
