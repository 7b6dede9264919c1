"""Repositories for the conda environment and the CUDA toolkit."""

def _conda_repository(ctx):
    prefix = ctx.getenv("LOCKSTEP_ENV")
    if not prefix:
        fail("LOCKSTEP_ENV is not set. Run Bazel as `tools/with-env bazel ...`.")
    ctx.template("BUILD", Label("//tools/build:conda.BUILD"), {"%{prefix}": prefix}, executable = False)

conda_repository = repository_rule(
    implementation = _conda_repository,
    doc = "The C++ toolchain and the libraries of environment.yml.",
)

# Layouts differ, and only the compiler wrapper knows where the files are. Its folders are never
# searched, since they may be the system's, whose C library is not the toolchain's.
def _mpi_repository(ctx):
    home = ctx.getenv("LOCKSTEP_MPI")
    shown = ctx.execute([home + "/bin/mpicc", "-show"])
    if shown.return_code != 0:
        fail("{}/bin/mpicc does not run. Set MPI_HOME to an Open MPI or MPICH with its headers.".format(home))
    words = shown.stdout.replace("\n", " ").split(" ")
    includes, folders, names = [[word[2:] for word in words if word.startswith(flag)] for flag in ["-I", "-L", "-l"]]
    headers = {
        file.basename: file
        for folder in reversed(includes)
        if ctx.path(folder).exists
        for file in ctx.path(folder).readdir()
        if file.basename.startswith("mpi") and file.basename.endswith(".h")
    }
    libraries = [
        library
        for library in [ctx.path("{}/lib{}.so".format(folder, name)) for name in names for folder in folders]
        if library.exists and library.basename.startswith("libmpi")
    ]
    if "mpi.h" not in headers or not libraries:
        fail("`{}/bin/mpicc -show` leads to no mpi.h or no shared MPI library: {}".format(home, shown.stdout))
    for name, file in headers.items():
        ctx.symlink(file, "include/" + name)
    ctx.template("BUILD", Label("//tools/build:mpi.BUILD"), {
        "%{folder}": str(libraries[0].realpath.dirname),
        "%{library}": str(libraries[0]),
        "%{prefix}": ctx.getenv("LOCKSTEP_ENV"),
        "%{site}": ctx.getenv("MPI_HOME") or "",
    }, executable = False)

mpi_repository = repository_rule(
    implementation = _mpi_repository,
    doc = "The MPI in MPI_HOME, or else that of mpi-environment.yml.",
)

# Only Arrow's own headers are linked in, since that environment has another version of Abseil.
def _parquet_repository(ctx):
    prefix = ctx.getenv("LOCKSTEP_PARQUET")
    if not prefix:
        fail("LOCKSTEP_PARQUET is not set. Run Bazel as `tools/with-env bazel ...`.")
    ctx.symlink(prefix + "/include/arrow/c/abi.h", "c_interface/arrow/c/abi.h")
    for name in ["arrow", "parquet"]:
        ctx.symlink(prefix + "/include/" + name, "include/" + name)
    ctx.template("BUILD", Label("//tools/build:parquet.BUILD"), {"%{folder}": prefix + "/lib"}, executable = False)

parquet_repository = repository_rule(
    implementation = _parquet_repository,
    doc = "libparquet and Arrow, from parquet-environment.yml.",
)

def _python_repository(ctx):
    prefix = ctx.getenv("LOCKSTEP_PYTHON")
    if not prefix:
        fail("LOCKSTEP_PYTHON is not set. Build the Python package with tools/wheel.")
    ctx.symlink(prefix + "/include/python3.12", "python")
    ctx.symlink(prefix + "/lib/python3.12/site-packages/nanobind", "nanobind")
    ctx.template("BUILD", Label("//tools/build:python.BUILD"), executable = False)

python_repository = repository_rule(
    implementation = _python_repository,
    doc = "Python's headers and nanobind, from python-environment.yml. Only the extension reads it.",
)

def _cuda_repository(ctx):
    home = ctx.getenv("CUDA_HOME") or "/usr/local/cuda"

    # conda has the toolkit's headers in the first folder, and cuDNN's and NCCL's among others in the second.
    folders = [ctx.path(home + name) for name in ["/targets/x86_64-linux/include", "/include"]]
    folders = [folder for folder in folders if folder.exists]
    if not folders:
        fail("{} is no CUDA toolkit. Run Bazel as `tools/with-env bazel ... --config=cuda`.".format(home))
    headers = {
        file.basename: file
        for folder in folders
        for file in folder.readdir()
        if folder == folders[0] or file.basename.startswith(("cudnn", "nccl"))
    }
    for name, file in headers.items():
        ctx.symlink(file, "include/" + name)
    ctx.template("BUILD", Label("//tools/build:cuda.BUILD"), {
        "%{folder}": home + ("/lib64" if ctx.path(home + "/lib64/libcudart.so").exists else "/lib"),
        "%{prefix}": ctx.getenv("LOCKSTEP_ENV"),
    }, executable = False)
    ctx.template("nvcc.sh", Label("//tools/build:nvcc.sh"), {
        "%{architectures}": ctx.getenv("LOCKSTEP_CUDA_ARCHS") or "80 90",
        "%{home}": home,
        "%{prefix}": ctx.getenv("LOCKSTEP_ENV"),
    })

cuda_repository = repository_rule(
    implementation = _cuda_repository,
    doc = "The toolkit in CUDA_HOME, which tools/build/cuda.sh chooses. The CPU build never reads it.",
)
