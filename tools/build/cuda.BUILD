package(default_visibility = ["//visibility:public"])

exports_files(["nvcc.sh"])

cc_library(
    name = "headers",
    hdrs = glob([
        "include/*.h",
        "include/*.hpp",
        "include/crt/**",
        "include/nv/**",
        "include/nvtx3/**",
    ]),
    includes = ["include"],
)

# With --config=simulated, the simulator takes the place of each library when a program is linked.
[
    cc_library(
        name = name,
        implementation_deps = select({
            "@//tools/build:simulated": ["@//tests/simulator:device"],
            "//conditions:default": [],
        }),
        linkopts = select({
            "@//tools/build:simulated": [],
            "//conditions:default": [
                # conda's folder also has C++ and OpenMP libraries, and the toolchain's must come first.
                "-Wl,-rpath,%{prefix}/lib:%{folder}",
                "%{folder}/lib" + library + ".so",
                "%{folder}/libcudart.so",
            ],
        }),
        deps = [":headers"],
    )
    for name, library in {
        "cublas": "cublas",
        "cudnn": "cudnn",
        "cusolver": "cusolver",
        "cusparse": "cusparse",
        "nccl": "nccl",
        "runtime": "cudart",
    }.items()
]
