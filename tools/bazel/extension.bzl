"""deps.bzl for MODULE.bazel. Bazel 4 cannot load this file."""

load("//:deps.bzl", "weft_dependencies")

system = module_extension(implementation = lambda _ctx: weft_dependencies())
