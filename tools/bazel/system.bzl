"""Installed libraries as `@weft_system//:NAME`, where NAME is the pkg-config name.

Each library has a repository of its own, which Bazel sets up only when a target
needs it and tries again after a failure. So a missing package breaks only its
users, and is found as soon as it is installed.
"""

_LIBRARY = """cc_library(
    name = "library",
    hdrs = glob(["include/**"], allow_empty = True),
    defines = {defines},
    includes = {includes},
    linkopts = {linkopts},
    visibility = ["//visibility:public"],
)
"""

_INDEX = """package(default_visibility = ["//visibility:public"])

cc_library(name = "nothing")

label_flag(name = "precompiled", build_setting_default = ":nothing")
"""

_ENTRY = """cc_library(
    name = "{name}",
    deps = [":precompiled", "@{repository}//:library"],
)
"""

def _repository_name(library):
    return "weft_system_" + "".join([c if c.isalnum() else "_" for c in library.elems()])

def _flags(ctx, option):
    result = ctx.execute(["pkg-config", option, ctx.attr.library])
    if result.return_code != 0:
        fail("pkg-config cannot find {}: install {}\n{}".format(
            ctx.attr.library,
            ctx.attr.package,
            result.stderr,
        ))
    return [flag for flag in result.stdout.strip().split(" ") if flag]

def _library_impl(ctx):
    cflags = _flags(ctx, "--cflags")
    if ctx.attr.library.startswith("absl_"):
        # Debian's abseil includes <ciso646>, which only warns. This is its guard.
        cflags.append("-D_GLIBCXX_CISO646")
    includes = []
    for flag in cflags:
        if flag.startswith("-I"):
            includes.append("include/{}".format(len(includes)))
            ctx.symlink(flag[2:], includes[-1])
    ctx.file("BUILD.bazel", _LIBRARY.format(
        defines = [flag[2:] for flag in cflags if flag.startswith("-D")],
        includes = includes,
        linkopts = _flags(ctx, "--libs"),
    ))

_library = repository_rule(
    implementation = _library_impl,
    attrs = {"library": attr.string(), "package": attr.string()},
    environ = [
        "PKG_CONFIG_LIBDIR",
        "PKG_CONFIG_PATH",
    ],
)

def _index_impl(ctx):
    ctx.file("BUILD.bazel", "\n".join([_INDEX] + [
        _ENTRY.format(name = library, repository = _repository_name(library))
        for library in ctx.attr.libraries
    ]))

_index = repository_rule(
    implementation = _index_impl,
    attrs = {"libraries": attr.string_list()},
)

def system_libraries(name, packages):
    """Declares `@name//:LIBRARY` for each library.

    Args:
      name: the name of the repository.
      packages: maps a Debian package to the pkg-config names that it provides.
    """
    for package, libraries in packages.items():
        for library in libraries:
            _library(name = _repository_name(library), library = library, package = package)
    _index(name = name, libraries = [library for each in packages.values() for library in each])
