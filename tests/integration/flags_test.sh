#!/bin/bash
# Each program that is named answers --help and --version.
set -euo pipefail
version=$(<VERSION)
for program; do
  help=$("$program" --help)
  [[ $help == *Usage:* ]] || { echo "$program has no usage: $help" && exit 1; }
  named=$("$program" --version)
  [[ $named == *" $version"* ]] || { echo "$program has no version: $named" && exit 1; }
done
echo "$# programs answer."
