"""Loaded by Bazel 7's built-in WORKSPACE. Weft has no Java."""

def local_java_repository(**_kwargs):
    pass
