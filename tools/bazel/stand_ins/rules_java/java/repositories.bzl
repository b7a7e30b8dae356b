"""Loaded by Bazel 7's built-in WORKSPACE. Weft has no Java."""

def rules_java_dependencies():
    pass

def rules_java_toolchains():
    pass
