# shellcheck shell=bash
# Shared by the checks here. Sourcing it enters an empty directory, $work.
source "$(dirname "${BASH_SOURCE[0]}")/../../tools/lib.sh"
standard_flags "$@"

# shellcheck disable=SC2034 # It is for the checks.
readonly sources=$WEFT_ROOT/tests/install
work=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || true; rm -rf "$work"' EXIT
cd "$work" || exit

# snippet PAGE LANGUAGE [N]: prints the page's Nth block of code in that language.
snippet() {
  awk -v start='```'"$2" -v wanted="${3:-1}" '
    /^```/ { inside = $0 == start && ++count == wanted; next }
    inside { print; found = 1 }
    END { exit !found }' "$WEFT_ROOT/$1"
}

# eventually WHAT COMMAND...: repeats the command until it succeeds.
eventually() {
  local give_up=$((SECONDS + 60))
  until "${@:2}"; do
    ((SECONDS < give_up)) || die "$1 did not happen:"$'\n'"$(tail "$work"/*.log)"
    sleep 0.1
  done
}

# By it a trace that is read later finds files and lines.
check_build_id() {
  [[ $(readelf -n "$1") == *"Build ID"* ]] || die "$1 has no build id"
}

# check_io_app PROGRAM: runs a build of io_app.cc.
check_io_app() {
  [[ $("$1") == 127.0.0.1:80 ]] || die "$1: the DNS, file, TLS or XDP library does not work"
}

is_exported() {
  local address
  address=$(grep -soP 'http://\S+' "$work/weftd.log") &&
    grep -q '^weft_procs{.*service="installed".*} 1$' <<<"$(curl -sf --noproxy '*' "$address")"
}

# check_service NAME COMMAND...: runs a build of service.cc, under the weftd and
# weftctl that are on PATH.
check_service() {
  local name=$1 service daemon
  shift
  rm -f "$work"/{service,weftd}.log
  WEFTSERVICE=installed "$@" >"$work/service.log" 2>&1 &
  service=$!
  eventually "$name: the start" grep -sqx ready "$work/service.log"
  weftd --listen=127.0.0.1:0 --pid=$service 2>"$work/weftd.log" &
  daemon=$!
  eventually "$name: the export" is_exported
  [[ $(weftctl dump --pid=$service) == *AwaitTermination* ]] || die "$name: a dump has no names"
  kill $service $daemon
  wait $service || die "$name: the service failed: $(<"$work/service.log")"
  wait $daemon
  [[ $(ulimit -c 0 && "$@" overflow 2>&1) == *"stack overflow"* ]] ||
    die "$name: a huge frame went past the guard"
  echo "$name works."
}
