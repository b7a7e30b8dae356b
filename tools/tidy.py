"""Runs clang-tidy for tools/lint on the given sources and headers.

A header is checked through one translation unit that includes it. Parsing
library headers is most of clang-tidy's time, so they are precompiled.
"""

import argparse
import collections
import concurrent.futures
import json
import os
import pathlib
import shlex
import subprocess
import sys
import tempfile

Includes = dict[str, set[str]]

# A unit uses the first of these sets of which it includes every header, so a
# precompiled header never hides a missing #include.
_HEADER_SETS = [
    ("absl/status/statusor.h", "absl/time/time.h", "gmock/gmock.h"),
    ("absl/status/statusor.h", "absl/time/time.h", "gtest/gtest.h"),
    ("absl/status/statusor.h", "absl/time/time.h"),
    ("absl/status/status.h", "absl/time/time.h"),
    ("absl/time/time.h",),
]
# Precompiling takes about as long as it saves on this many units.
_MIN_UNITS_PER_HEADER_SET = 3


def scan_includes(units: list[str], flags: list[str],
                  temp_directory: pathlib.Path) -> Includes:
    """Returns the files that each unit includes, directly or not."""
    database = temp_directory / "compile_commands.json"
    database.write_text(json.dumps([{
        "directory": os.getcwd(),
        "file": unit,
        "arguments": ["clang++-22", *flags, "-c", unit],
    } for unit in units]))
    # A unit that fails to preprocess has no rule, and clang-tidy reports why.
    rules = subprocess.run(
        ["clang-scan-deps-22", f"--compilation-database={database}"],
        stdout=subprocess.PIPE, text=True, check=False).stdout
    includes: Includes = {unit: set() for unit in units}
    resolved: dict[str, str] = {}
    for rule in rules.replace("\\\n", " ").splitlines():
        paths = [path.replace("\0", " ")
                 for path in rule.replace("\\ ", "\0").split()[1:]]
        for path in set(paths) - resolved.keys():
            resolved[path] = os.path.realpath(path)
        includes[os.path.relpath(paths[0])] = {resolved[p] for p in paths[1:]}
    return includes


def select_units(files: list[str], includes: Includes) -> list[str]:
    """Returns the units in `files`, and enough others to cover its headers."""
    units = [file for file in files if file in includes]
    for header in (file for file in files if file not in includes):
        path = os.path.realpath(header)
        includers = [unit for unit in includes if path in includes[unit]]
        if not includers:
            print(f"clang-tidy skips {header}: no C++ source includes it")
        elif set(includers).isdisjoint(units):
            # Its own source or test is likeliest to instantiate its templates.
            units.append(max(includers, key=lambda unit: len(
                os.path.commonprefix([unit, header]))))
    return units


def find_header_set(included: set[str]) -> tuple[str, ...]:
    """Returns the first of _HEADER_SETS within `included`, or ()."""
    return next((headers for headers in _HEADER_SETS if all(
        f"/usr/include/{header}" in included for header in headers)), ())


def precompile_headers(headers: tuple[str, ...], flags: list[str],
                       temp_directory: pathlib.Path) -> list[str]:
    """Precompiles `headers`, and returns the flags that use the result."""
    source = temp_directory / f"{_HEADER_SETS.index(headers)}.h"
    source.write_text("".join(f"#include <{header}>\n" for header in headers))
    output = f"{source}.pch"
    subprocess.run(["clang++-22", *flags, "-fpch-instantiate-templates",
                    "-xc++-header", source, "-o", output], check=True)
    return ["-include-pch", output]


def check_unit(unit: str, flags: list[str], pch_flags: list[str]) -> bool:
    """Prints the unit's findings, and returns whether it has none."""
    result = subprocess.run(
        ["clang-tidy-22", "--quiet", unit, "--", *flags, *pch_flags],
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
        check=False)
    if result.returncode == 0:
        return True
    # A macro that the unit defines before its includes can conflict with the
    # precompiled header, so only a run without that decides a failure.
    if pch_flags:
        return check_unit(unit, flags, [])
    print(result.stdout, end="", flush=True)
    return False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flags", type=shlex.split, required=True,
                        help="the compiler's flags, as one argument")
    parser.add_argument("--units", nargs="+", required=True,
                        help="every C++ source file of the project")
    parser.add_argument("--files", nargs="+", required=True,
                        help="the sources and headers to check")
    arguments = parser.parse_args()
    flags = arguments.flags
    cpu_count = len(os.sched_getaffinity(0))
    with (tempfile.TemporaryDirectory() as temp_name,
          concurrent.futures.ThreadPoolExecutor(cpu_count) as pool):
        temp_directory = pathlib.Path(temp_name)
        # Only a header needs a search of the other units.
        has_header = not set(arguments.files).issubset(arguments.units)
        includes = scan_includes(
            arguments.units if has_header else arguments.files, flags,
            temp_directory)
        units = select_units(arguments.files, includes)
        print(f"clang-tidy checks {len(units)} of {len(arguments.units)} "
              "sources", flush=True)
        header_sets = {unit: find_header_set(includes[unit]) for unit in units}
        unit_counts = collections.Counter(header_sets.values())
        shared_sets = [headers for headers in _HEADER_SETS
                       if unit_counts[headers] >= _MIN_UNITS_PER_HEADER_SET]
        pch_flags = dict(zip(shared_sets, pool.map(
            lambda headers: precompile_headers(headers, flags, temp_directory),
            shared_sets)))
        results = list(pool.map(lambda unit: check_unit(
            unit, flags, pch_flags.get(header_sets[unit], [])), units))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
