"""Repositories for the conda environment and the CUDA toolkit."""

def _conda_repository(ctx):
    prefix = ctx.getenv("LOCKSTEP_ENV")
    if not prefix:
        fail("LOCKSTEP_ENV is not set. Run Bazel as `tools/with-env bazel ...`.")
    ctx.template("BUILD", Label("//tools/build:conda.BUILD"), {
        "%{mpi}": ctx.getenv("MPI_HOME") or prefix,
        "%{prefix}": prefix,
    }, executable = False)

conda_repository = repository_rule(
    implementation = _conda_repository,
    doc = "The C++ toolchain and the libraries of environment.yml. MPI_HOME selects another MPI.",
)

def _cuda_repository(ctx):
    home = ctx.getenv("CUDA_HOME") or "/usr/local/cuda"
    if not ctx.path(home + "/bin/nvcc").exists:
        fail("{}/bin/nvcc does not exist. Set CUDA_HOME to a CUDA 13 toolkit, or LOCKSTEP_CUDA=0.".format(home))
    ctx.symlink(home + "/include", "include")
    ctx.template("BUILD", Label("//tools/build:cuda.BUILD"), {"%{home}": home}, executable = False)
    ctx.template("nvcc.sh", Label("//tools/build:nvcc.sh"), {
        "%{architectures}": ctx.getenv("LOCKSTEP_CUDA_ARCHS") or "80 90",
        "%{home}": home,
        "%{prefix}": ctx.getenv("LOCKSTEP_ENV"),
    })

cuda_repository = repository_rule(
    implementation = _cuda_repository,
    doc = "The toolkit in CUDA_HOME. Only --config=cuda reads it.",
)
