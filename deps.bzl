"""What a WORKSPACE that uses Weft has to declare."""

load("//tools/bazel:system.bzl", "system_libraries")

# Each Debian package, with the pkg-config names that it provides.
_PACKAGES = {
    "libabsl-dev": [
        "absl_any_invocable",
        "absl_base",
        "absl_bits",
        "absl_btree",
        "absl_civil_time",
        "absl_cleanup",
        "absl_config",
        "absl_core_headers",
        "absl_debugging",
        "absl_demangle_internal",
        "absl_dynamic_annotations",
        "absl_failure_signal_handler",
        "absl_fixed_array",
        "absl_flags",
        "absl_flags_commandlineflag",
        "absl_flags_config",
        "absl_flags_marshalling",
        "absl_flags_parse",
        "absl_flags_reflection",
        "absl_flags_usage",
        "absl_flat_hash_map",
        "absl_flat_hash_set",
        "absl_function_ref",
        "absl_hash",
        "absl_inlined_vector",
        "absl_int128",
        "absl_memory",
        "absl_node_hash_map",
        "absl_random_random",
        "absl_span",
        "absl_stacktrace",
        "absl_status",
        "absl_statusor",
        "absl_str_format",
        "absl_strings",
        "absl_symbolize",
        "absl_synchronization",
        "absl_time",
    ],
    "libbpf-dev": ["libbpf"],
    "libc-ares-dev": ["libcares"],
    "libdw-dev": ["libdw"],
    "libelf-dev": ["libelf"],
    "libgmock-dev": [
        "gmock",
        "gmock_main",
    ],
    "libgtest-dev": [
        "gtest",
        "gtest_main",
    ],
    "libhwloc-dev": ["hwloc"],
    "libmnl-dev": ["libmnl"],
    "libseccomp-dev": ["libseccomp"],
    "libssl-dev": ["openssl"],
    "liburing-dev": ["liburing"],
    "libxdp-dev": ["libxdp"],
    "nlohmann-json3-dev": ["nlohmann_json"],
    "prometheus-cpp-dev": [
        "prometheus-cpp-core",
        "prometheus-cpp-pull",
    ],
    "zlib1g-dev": ["zlib"],
}

def weft_dependencies(name = "weft_system"):
    """Declares the installed libraries that Weft's targets link.

    Args:
      name: the name of their repository, which Weft's BUILD files rely on.
    """
    system_libraries(name = name, packages = _PACKAGES)
