#!/bin/bash
# Runs the tour, and checks the figures that do not depend on speed.
set -euo pipefail
output=$("$1")
echo "$output"
expect() { grep -Eq "$1" <<<"$output" || { echo "no line matches: $1" && exit 1; }; }
expect '^100000 parked fibers: .* and [45][0-9]{3} bytes each'
expect '^ +1 workers .* 148933 primes'
expect '^ +2 workers .* 148933 primes'
expect '^20 ticks of 10 ms beside a busy loop on 1 P'
sleeping=$(awk '/sleeping fibers/ { print $(NF - 1) }' <<<"$output")
reading=$(awk '/blocking reads/ { print $(NF - 1) }' <<<"$output")
((sleeping < 100 + 2 * $(nproc) && reading >= 200))
