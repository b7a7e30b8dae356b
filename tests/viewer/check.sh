#!/bin/bash
# Usage: tests/viewer/check.sh [--bench]
#
# Tests the page of `weftctl trace view` in headless Chromium. --bench times it
# on two traces of 5,000,000 events instead. CHROMIUM names another browser.
set -euo pipefail
source "$(dirname "$0")/../../tools/lib.sh"
standard_flags "$@"
[[ $* == "" || $* == --bench ]] || die "usage: tests/viewer/check.sh [--bench]"
cd "$WEFT_ROOT"

# shellcheck disable=SC2119 # It needs no further packages.
need_test_packages
need_npm_packages
[[ -n ${CHROMIUM:-} ]] || command -v chromium >/dev/null || need_packages chromium fonts-dejavu-core
bazel_quietly build --show_result=0 //daemon/weftctl //tests/viewer:subject
export CHROMIUM=${CHROMIUM:-$(command -v chromium)}
if (($# == 0)); then
  node --test tests/viewer/*.test.js
else
  node tests/viewer/bench.js
fi
