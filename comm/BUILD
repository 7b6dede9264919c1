load("//tools/build:joined.bzl", "joined_library")
load("//tools/build:kernels.bzl", "build_choice", "kernel_library")

package(default_visibility = ["//:comm_users"])

joined_library(
    name = "communicator",
    srcs = [
        "channel.cc",
        "communicator.cc",
        "plain_collectives.cc",
        "staged_transport.cc",
        "watchdog/judge.cc",
        "watchdog/watchdog.cc",
    ],
    hdrs = [
        "channel.h",
        "communicator.h",
        "interruption.h",
        "nccl/nccl_transport.h",
        "plain_collectives.h",
        "staged_transport.h",
        "timing/stopwatch.h",
        "transport.h",
        "watchdog/beat.h",
        "watchdog/judge.h",
        "watchdog/watchdog.h",
    ],
    deps = [
        "//ops/engine:tensor",
        "//ops/random",
    ],
)

joined_library(
    name = "mpi",
    srcs = [
        "mpi/mpi_beats.cc",
        "mpi/mpi_check.h",
        "mpi/mpi_world.cc",
    ],
    hdrs = [
        "mpi/mpi_world.h",
        "mpi_communicator.h",
    ],
    implementation_deps = ["@mpi"],
    deps = [":communicator"],
)

cc_library(
    name = "with_nccl",
    srcs = [
        "nccl/nccl_environment.cc",
        "nccl/nccl_environment.h",
        "nccl/nccl_transport.cc",
    ],
    tags = ["manual"],
    deps = [
        ":communicator",
        "//comm/network",
        "//ops/engine/cuda",
        "@cuda//:nccl",
    ],
)

cc_library(
    name = "without_nccl",
    srcs = ["nccl/without_nccl.cc"],
    deps = [":communicator"],
)

build_choice(
    name = "nccl",
    with_cuda = [":with_nccl"],
    without_cuda = [":without_nccl"],
)

kernel_library(name = "compression_kernels")

joined_library(
    name = "comm",
    srcs = [
        "bucket_plan.cc",
        "gradient_reducer.cc",
        "overlap_queue.cc",
        "owner_ranges.cc",
        "slices.cc",
        "sparse_algorithms.cc",
        "sparse_all_reduce.cc",
        "sparse_choice.cc",
        "sparse_notes.cc",
        "timing/timeline.cc",
        "top_k.cc",
        "wire.cc",
    ],
    hdrs = [
        "bucket_plan.h",
        "exchange_options.h",
        "gradient_reducer.h",
        "overlap_queue.h",
        "owner_ranges.h",
        "slices.h",
        "sparse_algorithms.h",
        "sparse_all_reduce.h",
        "sparse_choice.h",
        "sparse_notes.h",
        "timing/timeline.h",
        "top_k.h",
        "wire.h",
    ],
    deps = [
        ":communicator",
        ":compression_kernels",
        ":mpi",
        ":nccl",
        "//ops",
    ],
)
