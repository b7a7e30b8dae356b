#!/bin/bash
# Usage: tests/install/check.sh [--quick]
#
# Builds a service outside the checkout in each way that docs/install.md gives,
# and has weftd export it. It runs Bazel, so it cannot be a Bazel test. --quick
# checks only pkg-config and CMake, which reuse the ordinary build's outputs.
set -euo pipefail
source "$(dirname "$0")/lib.sh"
[[ $* == "" || $* == --quick ]] || die "usage: tests/install/check.sh [--quick]"

need_version CMake 4.4 cmake --version
need_packages curl gdb git libjemalloc-dev make
"$WEFT_ROOT/tools/install" "$work/prefix"
export PATH=$work/prefix/bin:$PATH PKG_CONFIG_PATH=$work/prefix/lib/pkgconfig
[[ $(ls prefix/include) == weft ]] || die "headers were installed outside weft/"
for program in weftctl weftd; do
  [[ $($program --version) == *"$(pkg-config --modversion weft)"* ]] ||
    die "$program and weft.pc disagree on the version"
done

"$sources/pkg_config.sh"
"$sources/cmake.sh" "$work/prefix"
if [[ $* != --quick ]]; then
  "$sources/debian.sh"
  "$sources/bazel.sh"
fi
