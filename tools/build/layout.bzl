"""The order of the source folders, and the one library that each of them builds."""

load("@rules_cc//cc:defs.bzl", "cc_library")
load(":joined.bzl", "joined")
load(":kernels.bzl", "build_choice", "kernel_library")

# A folder may use only those before it. Visibility enforces this, so no two include each other.
_FOLDERS = [
    "ops/base",
    "ops/device/cuda",
    "ops/device",
    "ops/primitives",
    "ops/tensor",
    "ops/autograd",
    "ops/broadcast",
    "ops/pattern",
    "ops/random",
    "ops/shape",
    "ops/elementwise",
    "ops/reduce",
    "ops/indexing",
    "ops/sparse",
    "ops/print",
    "ops/linalg",
    "ops/ragged",
    "ops/rnn",
    "ops/attention",
    "ops/norm",
    "ops/conv",
    "ops/control",
    "ops/loss",
    "ops/plugin",
    "comm/network",
    "comm/transport",
    "comm/group",
    "comm/sparse",
    "comm/sharded",
    "comm/gradients",
    "comm/logical",
    "runtime/io",
    "runtime/world",
    "runtime/nn",
    "runtime/optim",
    "runtime/data",
    "runtime/ingest",
    "runtime/ingest/schema",
    "runtime/ingest/text",
    "runtime/ingest/subword",
    "runtime/ingest/libsvm",
    "runtime/ingest/idx",
    "runtime/ingest/arrow",
    "runtime/ingest/tabular",
    "runtime/checkpoint",
    "runtime/observe",
    "runtime/train",
    "runtime/models",
    "runtime/job",
    "runtime/python",
    "runtime",
    "launcher/spawn",
    "launcher/bench",
    "launcher/inspect",
    "launcher/doctor",
    "launcher/commands",
    "launcher",
]

def later_folders():
    """The visibility that lets the folders after this one, and the tests, use a target."""
    later = _FOLDERS[_FOLDERS.index(native.package_name()) + 1:]
    return ["//{}:__pkg__".format(name) for name in later] + ["//tests:__subpackages__"]

def folder_library(name, hdrs, deps = [], kernel_hdrs = [], srcs = [], exclude = [], **arguments):
    """Builds this folder's sources and its kernel files, which are named *_kernels.h.

    Args:
      name: the folder's name.
      hdrs: the headers that other folders include. The rest are private.
      deps: the libraries that it uses.
      kernel_hdrs: headers of this folder that its kernels include.
      srcs: sources in subfolders.
      exclude: sources that another target builds.
      **arguments: more for cc_library.
    """
    kernels = [file.removesuffix(".h") for file in native.glob(["*_kernels.h"], allow_empty = True)]
    for kernel in kernels:
        kernel_library(name = kernel, hdrs = kernel_hdrs)
    sources = native.glob(["*.cc", "*.h"], exclude = hdrs + exclude, allow_empty = True)
    cc_library(
        name = name,
        srcs = joined(name, sources + srcs),
        hdrs = hdrs,
        visibility = later_folders(),
        deps = deps + kernels,
        **arguments
    )

def nvidia_library(name, srcs, deps, cuda_deps, without_cuda = [], alwayslink = False):
    """Links a folder's sources that call NVIDIA's libraries into the CUDA build alone.

    Args:
      name: what the folder's library lists in its `deps`.
      srcs: the sources for the CUDA build.
      deps: the libraries that they use. They may include any header of this folder.
      cuda_deps: more of them, which only the CUDA build has.
      without_cuda: sources that take their place in the CPU build.
      alwayslink: for kernels, which Launch refers to only weakly.
    """
    headers = native.glob(["*.h"])
    cc_library(
        name = "with_" + name,
        srcs = srcs + headers,
        tags = ["manual"],
        deps = deps + cuda_deps,
        alwayslink = alwayslink,
    )
    if without_cuda:
        cc_library(
            name = "without_" + name,
            srcs = without_cuda + headers,
            deps = deps,
        )
    build_choice(
        name = name,
        with_cuda = ["with_" + name],
        without_cuda = ["without_" + name] if without_cuda else [],
    )
