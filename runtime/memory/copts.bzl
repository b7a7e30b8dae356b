"""Compiler flags for code that uses the block pools."""

# Prefetch for writing. Every x86-64 CPU has it or ignores it.
PREFETCH_COPTS = select({
    "@platforms//cpu:x86_64": ["-mprfchw"],
    "//conditions:default": [],
})
