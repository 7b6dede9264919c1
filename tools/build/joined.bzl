"""Compiles a folder's sources as one file, since headers take most of the compiler's time.

So a name in an anonymous namespace must be unique in its folder, as tools/lint also requires.
"""

load("@rules_cc//cc:defs.bzl", "cc_library")

def joined(name, srcs):
    """Returns `srcs` with the .cc files of each folder replaced by one that holds them all.

    Args:
      name: the target that compiles them.
      srcs: sources and private headers.

    Returns:
      The new list.
    """
    folders = {}
    for source in srcs:
        if source.endswith(".cc"):
            folders.setdefault(source.rpartition("/")[0], []).append(source)
    result = [source for source in srcs if not source.endswith(".cc")]
    for folder, sources in folders.items():
        if len(sources) == 1:
            result.extend(sources)
            continue
        label = "_".join([name] + ([folder] if folder else []) + ["joined"])
        native.genrule(
            name = label,
            srcs = sources,
            outs = [label + ".cc"],
            # #line keeps the true file and line in diagnostics and debuggers.
            cmd = """for file in $(SRCS); do echo "#line 1 \\"$$file\\""; cat "$$file"; done >$@""",
            visibility = ["//visibility:private"],
        )
        result.append(label + ".cc")
    return result

def joined_library(name, srcs, **arguments):
    """A cc_library of joined sources."""
    cc_library(name = name, srcs = joined(name, srcs), **arguments)
