"""One fuzz target, as a quick seeded test and as a libFuzzer program."""

def _seeds_impl(ctx):
    files = []
    for index, seed in enumerate(ctx.attr.seeds):
        files.append(ctx.actions.declare_file("{}.d/{}".format(ctx.label.name, index)))
        ctx.actions.write(files[-1], seed)
    return [DefaultInfo(files = depset(files), runfiles = ctx.runfiles(files))]

_seeds = rule(implementation = _seeds_impl, attrs = {"seeds": attr.string_list()})

def fuzz_test(name, srcs, deps, seeds = [], seed_files = [], runs = 20000):
    """Tests the LLVMFuzzerTestOneInput in `srcs` on mutations of the seeds.

    Args:
      name: the test. `tools/fuzz` runs `name.libfuzzer`.
      srcs: sources, which include "tests/fuzz/fuzz.h".
      deps: the libraries under test.
      seeds: valid inputs, as strings.
      seed_files: valid inputs, as files.
      runs: how many mutations the test tries.
    """
    _seeds(name = name + ".seeds", seeds = seeds, testonly = True)
    data = ([name + ".seeds"] if seeds else []) + seed_files
    paths = ["$(rootpaths {})".format(label) for label in data]
    native.cc_test(
        name = name,
        size = "small",
        srcs = srcs,
        args = [str(runs)] + paths,
        data = data,
        deps = deps + ["//tests/fuzz", "//tests/fuzz:seeded_main"],
    )
    native.cc_binary(
        name = name + ".libfuzzer",
        testonly = True,
        srcs = srcs,
        data = data,
        linkopts = ["-fsanitize=fuzzer"],
        tags = ["manual"],
        deps = deps + ["//tests/fuzz"],
    )
