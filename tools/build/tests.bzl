"""One test binary for a package, run alone and on several ranks."""

load("@rules_cc//cc:defs.bzl", "cc_test")
load(":joined.bzl", "joined")

def lockstep_test(name, deps = [], data = [], ranks = [], rehearse = False, tags = [], timeout = "moderate"):
    """Links every test of the package.

    Args:
      name: the binary's name.
      deps: what the tests need beyond //tests/support.
      data: files that they read, by their paths from the repository's root.
      ranks: also runs the binary under `lockstep run` with each of these numbers of ranks.
      rehearse: also runs the binary with the CPU taking a GPU's code paths.
      tags: Bazel's, for the binary.
      timeout: Bazel's class of time limit.
    """
    cc_test(
        name = name,
        srcs = joined(name, native.glob(["*.cc", "*.h"])),
        # Tests do little arithmetic of their own, and optimising them takes most of their compile time.
        copts = ["-O0"],
        data = data + ["//tests/golden"],
        tags = tags + (["distributed"] if ranks else []),
        deps = deps + ["//tests/support"],
        timeout = timeout,
    )
    if rehearse:
        native.sh_test(
            name = name + "_rehearsed",
            srcs = ["//tests/support:run.sh"],
            args = ["$(rootpath :{})".format(name)],
            env = {"LOCKSTEP_REHEARSE_GPU": "1"},
            data = [name],
        )
    for count in ranks:
        native.sh_test(
            name = "{}_on_{}_ranks".format(name, count),
            srcs = ["//tests/support:run.sh"],
            args = ["launcher/lockstep", "run", "-n", str(count), "--", "$(rootpath :{})".format(name)],
            data = [name, "//launcher:lockstep"],
        )
