"""One test binary for a package, run alone and on several ranks."""

load("@rules_cc//cc:defs.bzl", "cc_test")
load(":joined.bzl", "joined")

def rerun_test(name, binary, env, args = []):
    """Runs a test binary of the package again, with `env` set."""
    native.sh_test(
        name = name,
        srcs = ["//tests/support:run.sh"],
        args = ["$(rootpath :{})".format(binary)] + args,
        env = env,
        data = [binary],
    )

def lockstep_test(name, deps = [], data = [], ranks = [], tags = [], timeout = "moderate"):
    """Links every test of the package.

    Args:
      name: the binary's name.
      deps: what the tests need beyond //tests/support.
      data: files that they read, by their paths from the repository's root.
      ranks: also runs the binary under `lockstep run` with each of these numbers of ranks.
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
        deps = deps + ["//tests/support", "//tests/support:simulator_skips"],
        timeout = timeout,
    )
    for count in ranks:
        native.sh_test(
            name = "{}_on_{}_ranks".format(name, count),
            srcs = ["//tests/support:run.sh"],
            args = ["launcher/lockstep", "run", "-n", str(count), "--", "$(rootpath :{})".format(name)],
            data = [name, "//launcher:lockstep"],
        )
