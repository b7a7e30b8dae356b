"""Tells tools/install what it takes to link against a C++ library."""

def _link_manifest_impl(target, ctx):
    archives = []
    flags = []
    for linker_input in target[CcInfo].linking_context.linker_inputs.to_list():
        flags += linker_input.user_link_flags
        for library in linker_input.libraries:
            archives.append(library.pic_static_library or library.static_library)
    files = []
    for suffix, lines in [(".archives", [each.path for each in archives]), (".flags", flags)]:
        files.append(ctx.actions.declare_file(target.label.name + suffix))
        ctx.actions.write(files[-1], "".join([line + "\n" for line in lines]))
    return [OutputGroupInfo(link_manifest = depset(files + archives))]

# Builds the archives, and lists them in NAME.archives and the linker flags in
# NAME.flags. An aspect, so that no library need be visible to it.
link_manifest = aspect(implementation = _link_manifest_impl)
