"""Compiles a kernel file once for each CPU instruction set, and with nvcc."""

load("@rules_cc//cc:defs.bzl", "cc_library")

# ops/device/cpu_target.cc chooses among these at run time.
_CPU_TARGETS = {
    "avx2": ["-march=haswell", "-maes", "-mtune=generic"],
    "avx512": ["-march=skylake-avx512", "-maes", "-mtune=generic", "-mprefer-vector-width=512"],
    "baseline": [],
}

# For `target_compatible_with`: any other build leaves the target out.
SIMULATED_ONLY = select({
    "//tools/build:simulated": [],
    "//conditions:default": ["//tools/build:incompatible"],
})

def build_choice(name, with_cuda, without_cuda = []):
    """Links one list of libraries into the CUDA build and another into the CPU build.

    Their headers and flags stay hidden, so both builds share the objects of all that depends on this.

    Args:
      name: the library's name.
      with_cuda: libraries for --config=cuda.
      without_cuda: libraries for the CPU build.
    """
    cc_library(
        name = name,
        implementation_deps = select({
            "//tools/build:cuda": with_cuda,
            "//conditions:default": without_cuda,
        }),
    )

def _nvcc_objects(ctx):
    headers = depset(transitive = [dep[CcInfo].compilation_context.headers for dep in ctx.attr.deps])
    objects = []
    for source in ctx.files.srcs:
        output = ctx.actions.declare_file("{}/{}.pic.o".format(ctx.label.name, source.basename))
        ctx.actions.run(
            executable = ctx.file._nvcc,
            arguments = [source.path, output.path],
            inputs = depset([source], transitive = [headers]),
            outputs = [output],
            mnemonic = "Nvcc",
            progress_message = "Compiling {} with nvcc".format(source.short_path),
            use_default_shell_env = True,
        )
        objects.append(output)
    return DefaultInfo(files = depset(objects))

nvcc_objects = rule(
    implementation = _nvcc_objects,
    attrs = {
        "deps": attr.label_list(providers = [CcInfo]),
        "srcs": attr.label_list(allow_files = [".cc", ".cu"]),
        "_nvcc": attr.label(default = "@cuda//:nvcc.sh", allow_single_file = True),
    },
)

def cuda_library(name, srcs, deps):
    """A library compiled by nvcc, or by g++ for the simulated device, if something depends on it.

    Args:
      name: the library's name.
      srcs: the sources.
      deps: libraries free of Abseil and Tensor.
    """
    nvcc_objects(
        name = name + "_objects",
        srcs = srcs,
        deps = deps + ["//ops/device/cuda:header"],
        tags = ["manual"],
    )
    cc_library(
        name = name,
        srcs = select({
            "//tools/build:simulated": srcs,
            "//conditions:default": [name + "_objects"],
        }),
        copts = ["-xc++", "-include", "device_code.h", "-Wno-unknown-pragmas"],
        local_defines = ["LOCKSTEP_TARGET=cuda"],
        deps = deps + ["//ops/device/cuda"] + select({
            "//tools/build:simulated": ["//tests/simulator:device_code"],
            "//conditions:default": [],
        }),
        tags = ["manual"],
        # Launch refers to CUDA kernels weakly, which alone would not link them.
        alwayslink = True,
    )

def kernel_library(name, hdrs = []):
    """Kernels for every target, each in a namespace of its own.

    Args:
      name: the library's name. NAME.h is its kernel file, written over ops/primitives/kernel.h.
      hdrs: other headers that it needs, which must be free of Abseil and Tensor.
    """
    hdrs = hdrs + [name + ".h"]
    srcs = [name + ".cc"]
    native.genrule(
        name = name + "_source",
        outs = srcs,
        cmd = """echo '#include "{}/{}.h"' >$@""".format(native.package_name(), name),
    )
    cc_library(name = name + "_arguments", hdrs = hdrs, deps = ["//ops/primitives:arguments"])
    kernel_deps = [name + "_arguments", "//ops/primitives:kernel"]
    for target, flags in _CPU_TARGETS.items():
        cc_library(
            name = name + "_" + target,
            srcs = srcs,
            copts = ["-O3"] + flags,
            local_defines = ["LOCKSTEP_TARGET=" + target],
            deps = kernel_deps,
        )
    cuda_library(name = name + "_cuda", srcs = srcs, deps = kernel_deps)
    build_choice(name = name + "_gpu", with_cuda = [name + "_cuda"])
    cc_library(
        name = name,
        hdrs = hdrs,
        deps = [name + "_" + target for target in _CPU_TARGETS] + [name + "_gpu"],
    )
