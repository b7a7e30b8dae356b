"""Loaded by Bazel 7's built-in WORKSPACE. Weft has no Java."""

JDK_BUILD_TEMPLATE = ""
