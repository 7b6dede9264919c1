# Dependencies point one way: launcher -> runtime -> comm -> ops.
# A layer's targets are visible to the group that bears its name.

package_group(
    name = "launcher_users",
    packages = [
        "//launcher/...",
        "//tests/...",
    ],
)

package_group(
    name = "runtime_users",
    includes = [":launcher_users"],
    packages = ["//runtime/..."],
)

package_group(
    name = "comm_users",
    includes = [":runtime_users"],
    packages = ["//comm/..."],
)

package_group(
    name = "ops_users",
    includes = [":comm_users"],
    packages = ["//ops/..."],
)

alias(
    name = "lockstep",
    actual = "//runtime:lockstep",
    visibility = ["//visibility:public"],
)
