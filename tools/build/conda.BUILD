load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")

package(default_visibility = ["//visibility:public"])

PREFIX = "%{prefix}"

TOOLS = PREFIX + "/bin/x86_64-conda-linux-gnu-"

cc_toolchain_config(
    name = "config",
    abi_libc_version = "2.28",
    abi_version = "gcc",
    compile_flags = [
        "-isystem" + PREFIX + "/include",
        "-Wall",
        "-Wextra",
        "-Werror",
        # Options structs are filled by designated initializers, which leave the rest at their defaults.
        "-Wno-missing-field-initializers",
        # A fused multiply-add rounds once, so it would change the bits between instruction sets.
        "-ffp-contract=off",
        "-fno-math-errno",
        # The public headers name what the shared library exports.
        "-fvisibility=hidden",
        "-fopenmp",
    ],
    compiler = "gcc",
    cpu = "k8",
    cxx_builtin_include_directories = [PREFIX],
    cxx_flags = [
        "-std=c++20",
        # It takes the parts of a joined source for headers.
        "-Wno-subobject-linkage",
    ],
    dbg_compile_flags = ["-g"],
    host_system_name = "local",
    link_flags = [
        "-fopenmp",
        "-L" + PREFIX + "/lib",
        "-Wl,-rpath," + PREFIX + "/lib",
        "-Wl,--as-needed",
    ],
    link_libs = [
        "-lstdc++",
        "-lm",
        "-ldl",
    ],
    opt_compile_flags = [
        "-O2",
        "-DNDEBUG",
        "-ffunction-sections",
        "-fdata-sections",
    ],
    opt_link_flags = ["-Wl,--gc-sections"],
    target_libc = "glibc",
    target_system_name = "local",
    tool_paths = {
        tool: TOOLS + tool
        for tool in [
            "ar",
            "cpp",
            "dwp",
            "gcc",
            "gcov",
            "ld",
            "llvm-cov",
            "nm",
            "objcopy",
            "objdump",
            "strip",
        ]
    },
    toolchain_identifier = "conda_gcc",
)

filegroup(name = "nothing")

cc_toolchain(
    name = "gcc",
    all_files = ":nothing",
    compiler_files = ":nothing",
    dwp_files = ":nothing",
    linker_files = ":nothing",
    objcopy_files = ":nothing",
    strip_files = ":nothing",
    toolchain_config = ":config",
)

toolchain(
    name = "toolchain",
    toolchain = ":gcc",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)

# Headers are on the toolchain's include path, so a library is only its link flags.
[
    cc_library(
        name = name,
        linkopts = ["-l" + library for library in libraries],
    )
    for name, libraries in {
        "abseil": [
            "absl_status",
            "absl_cord",
            "absl_crc32c",
            "absl_hash",
            "absl_raw_hash_set",
            "absl_strings",
            "absl_str_format_internal",
            "absl_log_internal_check_op",
            "absl_log_internal_message",
            "absl_log_internal_nullguard",
            "absl_raw_logging_internal",
        ],
        "crc32c": ["crc32c"],
        "googletest": [
            "gmock",
            "gtest",
        ],
        "highway": ["hwy"],
        "iconv": ["iconv"],
        "onednn": ["dnnl"],
        "openblas": ["openblas"],
        "pcre2": ["pcre2-8"],
        "utf8proc": ["utf8proc"],
        "zlib": ["z"],
    }.items()
]
