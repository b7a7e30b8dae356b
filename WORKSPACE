workspace(name = "weft")

load("//:deps.bzl", "weft_dependencies")

# Bazel downloads these three by default. The stand-ins keep the build offline.
[local_repository(
    name = name,
    path = "tools/bazel/stand_ins/" + name,
) for name in [
    "remote_coverage_tools",
    "rules_cc",
    "rules_java",
]]

weft_dependencies()
