package(default_visibility = ["//visibility:public"])

FOLDER = "%{folder}"

# The structs of Arrow's C data interface, which need no library.
cc_library(
    name = "c_interface",
    hdrs = ["c_interface/arrow/c/abi.h"],
    includes = ["c_interface"],
)

cc_library(
    name = "parquet",
    hdrs = glob(["include/**"]),
    includes = ["include"],
    linkopts = [
        FOLDER + "/libparquet.so",
        FOLDER + "/libarrow.so",
        "-Wl,-rpath," + FOLDER,
    ],
)
