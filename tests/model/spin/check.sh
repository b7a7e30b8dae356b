#!/bin/bash
# Usage: check.sh MODEL [SOAK | TWIN=VERDICT...]
#
# Searches every state of the model, assuming no fairness. It must have no error,
# and with each TWIN defined, the first error must contain VERDICT.
set -euo pipefail

model=$(realpath --no-symlinks "$1")
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp "$model" "${model%/*}"/*.inc .

# search OPTIMISATION MACRO: sets `report`.
search() {
  spin "-D$2" -a "${model##*/}" >/dev/null
  gcc "$1" -w -DMEMLIM=8000 -o pan pan.c
  report=$(./pan -a -n -m100000 -w22)
}

fail() {
  echo "$report"
  echo "FAILED: $*"
  exit 1
}

size=QUICK
if [[ ${1:-} == SOAK ]]; then size=$1 && shift; fi
search -O1 "$size"
[[ $report == *"errors: 0"* ]] || fail "the model has an error"
if grep -qE 'Search not completed|depth too small|MEMLIM|out of memory' <<<"$report"; then
  fail "the search was incomplete"
fi
echo "sound: $(grep 'states, stored' <<<"$report")"

for twin; do
  search -O0 "${twin%%=*}"
  [[ $(grep '^pan:1:' <<<"$report") == *"${twin#*=}"* ]] || fail "$twin was not found"
  echo "rejected: $twin"
done
