SITE = "%{site}"

cc_library(
    name = "mpi",
    hdrs = glob(["include/*.h"]),
    defines = [
        "MPICH_SKIP_MPICXX",
        "OMPI_SKIP_MPICXX",
    ] + (['LOCKSTEP_SITE_MPIRUN=\\"{}/bin/mpirun\\"'.format(SITE)] if SITE else []),
    includes = ["include"],
    linkopts = [
        "%{library}",
        # The toolchain's C++ library comes before any in the MPI's folder.
        "-Wl,-rpath,%{prefix}/lib:%{folder}",
        # It may need a newer C library than the toolchain's, and has one when it runs.
        "-Wl,--allow-shlib-undefined",
    ],
    visibility = ["//visibility:public"],
)
