# shellcheck shell=bash
# shellcheck disable=SC2034 # The variables are for the test.
# For tests that run an example and drive it with real clients. They end by
# checking `failed`.

set -uo pipefail
work=$(mktemp -d)
failed=0
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "$work"' EXIT

# expect PATTERN COMMAND...: the glob matches the command's stdout and stderr.
expect() {
  local output
  output=$("${@:2}" 2>&1)
  # shellcheck disable=SC2053 # The pattern is a glob.
  if [[ $output != $1 ]]; then
    printf 'line %s: %.200s\nwanted: %.500s\ngot: %.2000s\n\n' "${BASH_LINENO[0]}" "${*:2}" "$1" "$output"
    failed=1
  fi
}

# eventually COMMAND...: waits for it to succeed. Only a hang ends the test.
eventually() {
  local give_up=$((SECONDS + 60))
  until "$@"; do
    ((SECONDS < give_up)) || { echo "line ${BASH_LINENO[0]}: gave up on: $*" && exit 1; }
    sleep 0.02
  done
}

# start NAME COMMAND...: runs a server, and sets `pid` and `port`.
start() {
  : >"$work/$1.log"
  "${@:2}" 2>"$work/$1.log" &
  pid=$!
  ln -sf "$1.log" "$work/$pid.pid"
  eventually grep -q 'listening on' "$work/$1.log"
  port=$(sed -n 's/.*listening on .*://p' "$work/$1.log")
}

# stop PID: asks a server to stop, and expects it to succeed.
stop() {
  kill "$1"
  wait "$1" && return
  echo "line ${BASH_LINENO[0]}: the server ended with status $?"
  head -n 100 "$work/$1.pid"
  failed=1
}
