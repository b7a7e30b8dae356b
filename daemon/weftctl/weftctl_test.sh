#!/bin/bash
# Runs weftctl as a user would.
set -uo pipefail
weftctl=$1
failed=0

# expect STATUS PATTERN ARGUMENT...: the pattern matches stdout and stderr.
expect() {
  local output
  output=$("$weftctl" "${@:3}" 2>&1)
  # shellcheck disable=SC2053 # The pattern is a glob.
  if [[ $? != "$1" || $output != $2 ]]; then
    printf 'weftctl %s\nwanted status %s and: %s\ngot: %s\n\n' "${*:3}" "$1" "$2" "$output"
    failed=1
  fi
}

expect 0 "weftctl $(<VERSION)" --version
expect 0 'Usage: weftctl*topology*--cpus*' --help
expect 0 'weftctl topology*--skip_smt_siblings*' topology --help
expect 2 'Usage: weftctl*'
expect 2 '*unknown command "\\x1b"*' $'\e'
expect 1 '*unexpected argument "x"' topology x
expect 0 'weftctl top *--pid*only these processes*' top --help
expect 1 '*--pid is not one of this command*' topology --pid 1
expect 1 '*--once is not one of this command*' -noonce topology
expect 0 'P0 cpu=*, from *' topology
if [[ $(nproc) == "$(getconf _NPROCESSORS_ONLN)" ]]; then
  WEFTMAXPROCS=$(nproc) expect 0 '*against low latency:*- housekeeping: *' topology
fi
HWLOC_XMLFILE=/absent.xml expect 1 '*HWLOC_XMLFILE="/absent.xml" is not*' topology

export HWLOC_SYNTHETIC='pack:2 numa:1 l3:1 core:1 pu:2'
expect 0 'P0 cpu=0 core=0 node=0 cache=0
P1 cpu=2 core=1 node=1 cache=1
P2 cpu=1 core=0 node=0 cache=0
P3 cpu=3 core=1 node=1 cache=1
4 Ps, from 4 CPUs allowed (on a described machine)' topology
WEFTMAXPROCS=1 expect 0 'P0 *1 P, from WEFTMAXPROCS=1 *' topology
WEFTMAXPROCS=1 expect 0 '*3 Ps, from --max_procs=3 *' topology --max_procs=3
WEFTMAXPROCS=5 expect 0 '*5 Ps will share 4 CPUs*P4 cpu=0 *' topology
WEFTMAXPROCS=many expect 0 '*ignoring WEFTMAXPROCS="many"*4 Ps, *' topology
expect 0 'P0 cpu=1 *P1 cpu=2 *2 Ps, *' topology --cpus=' 1, 2-3,' --skip_smt_siblings
expect 1 '*outside the cpuset or affinity mask: 9' topology --cpus=9
for list in 3-1 -1 1- x 0-99999999; do
  expect 1 "*--cpus: \"$list\" is not*" topology --cpus="$list"
done
exit "$failed"
