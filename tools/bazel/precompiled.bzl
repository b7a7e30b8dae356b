"""Precompiles the libraries' headers, which are most of each file's compile time.

.bazelrc has each file include <cstddef> first. GCC then takes whichever file in
`cstddef.gch/` suits its macros, and the real header if none does. No build
outside this workspace uses it. clang-tidy does not, so it finds a missing #include.
"""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain")

def _precompiled_header_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    action = {"feature_configuration": features, "action_name": "c++-compile"}
    options = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts
    outputs = []
    for name, flags in ctx.attr.variants.items():
        output = ctx.actions.declare_file("{}/cstddef.gch/{}".format(ctx.label.name, name))
        variables = cc_common.create_compile_variables(
            feature_configuration = features,
            cc_toolchain = toolchain,
            user_compile_flags = options + flags,
            use_pic = True,
        )
        ctx.actions.run(
            executable = cc_common.get_tool_for_action(**action),
            arguments = cc_common.get_memory_inefficient_command_line(variables = variables, **action) +
                        ["-xc++-header", ctx.file.header.path, "-o", output.path],
            inputs = depset([ctx.file.header], transitive = [toolchain.all_files]),
            outputs = [output],
            use_default_shell_env = True,
            progress_message = "Precompiling headers for " + name,
        )
        outputs.append(output)
    return [CcInfo(compilation_context = cc_common.create_compilation_context(
        headers = depset(outputs),
        quote_includes = depset([outputs[0].dirname.rpartition("/")[0]]),
    ))]

precompiled_header = rule(
    implementation = _precompiled_header_impl,
    attrs = {
        "header": attr.label(allow_single_file = True),
        "variants": attr.string_list_dict(doc = "Each one's flags, after the build's."),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
    toolchains = ["@bazel_tools//tools/cpp:toolchain_type"],
)
