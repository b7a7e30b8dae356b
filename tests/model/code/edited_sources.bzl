"""The runtime's own sources, as the models compile them."""

_SourcesInfo = provider("The files of a library and of those below it.", fields = ["files"])

def _sources_impl(_target, ctx):
    attributes = ctx.rule.files
    return [_SourcesInfo(files = depset(
        getattr(attributes, "srcs", []) + getattr(attributes, "hdrs", []),
        transitive = [dep[_SourcesInfo].files for dep in getattr(ctx.rule.attr, "deps", [])],
    ))]

_sources = aspect(implementation = _sources_impl, attr_aspects = ["deps"])

def _edited_sources_impl(ctx):
    root = "{}/{}/".format(ctx.label.package, ctx.label.name)
    library = [
        file
        for file in ctx.attr.library[_SourcesInfo].files.to_list()
        if file.dirname in ctx.attr.packages and file.path not in ctx.attr.exclude
    ]
    outputs = []
    for file in library + ctx.files.srcs:
        substitutions = dict(json.decode(ctx.attr.edits).get(file.path, {}))
        for package in [ctx.label.package] + ctx.attr.packages:
            substitutions['#include "{}/'.format(package)] = '#include "{}{}/'.format(root, package)
        outputs.append(ctx.actions.declare_file("{}/{}".format(ctx.label.name, file.path)))
        ctx.actions.expand_template(template = file, output = outputs[-1], substitutions = substitutions)
    return [DefaultInfo(files = depset(outputs))]

edited_sources = rule(
    doc = "Applies `edits` to the sources of `library`, which `srcs` then include.",
    implementation = _edited_sources_impl,
    attrs = {
        "edits": attr.string(doc = "JSON: for each path, each text and its replacement."),
        "exclude": attr.string_list(),
        "library": attr.label(aspects = [_sources]),
        "packages": attr.string_list(doc = "Those of the library's to take."),
        "srcs": attr.label_list(allow_files = True),
    },
)
