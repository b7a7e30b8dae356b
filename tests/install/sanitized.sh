#!/bin/bash
# Usage: tests/install/sanitized.sh CONFIG
#
# Installs a sanitized Weft in a temporary prefix, and has a program that is
# built as the docs say run clean, and then with its bug.
set -euo pipefail
source "$(dirname "$0")/lib.sh"
config=${1:?name a configuration}

"$WEFT_ROOT/tools/install" --config="$config" "$work/prefix"
export PKG_CONFIG_PATH=$work/prefix/lib/pkgconfig

compiler=(g++)
[[ $config != clang-* ]] || compiler=(clang++-22 "$(gcc_for_clang)")
# shellcheck disable=SC2046 # The flags are separate words.
"${compiler[@]}" -std=c++23 -g "$sources/buggy_app.cc" $(pkg-config --cflags --libs weft)
./a.out || die "the right program failed"
report='AddressSanitizer: heap-use-after-free'
[[ $config != *tsan ]] || report='ThreadSanitizer: '
! ./a.out --forget-to-join 2>errors || die "the wrong program passed"
grep -q "$report" errors || die "no '$report' in: $(<errors)"
echo "The installed library works with $config."
