#!/bin/bash
# The script in a real gdb: on a live child, on its cores, and at a breakpoint.
set -euo pipefail
subject=$PWD/tools/gdb/subject
script=$PWD/tools/gdb/weft_gdb.py
cd "$TEST_TMPDIR"
# These keep the cores small.
export MALLOC_ARENA_MAX=1
ulimit -s 1024
trap 'kill -KILL $(jobs -p) 2>/dev/null || true' EXIT

# debug GDB_ARGUMENT...: its output goes to `out`.
debug() {
  gdb -q -nx -batch -iex 'set debuginfod enabled off' -x "$script" "$@" >out 2>&1 || true
}

# expect PATTERN...: Perl's, which may span lines.
expect() {
  for pattern; do
    grep -Pzq "$pattern" out && continue
    head -n 300 out
    echo "Expected /$pattern/ above, at line ${BASH_LINENO[*]}"
    exit 1
  done
}

start() {
  rm -f input ready
  mkfifo input ready
  "$subject" "$1" <input >ready &
  pid=$!
  exec 3>input
  read -r _ <ready
}

frames='(    .*\n)*'
members='(  fiber .*\n)*'
# group HEADING FUNCTION MEMBER
group() {
  expect "\n$1, spawned at tools/gdb/subject.cc:\d+\n$frames    .*$2 .*:\d+\n$frames$members  fiber \d+$3"
}

expect_every_state() {
  expect "\n$(($1 + 32)) fibers\n" 'FiberMain'
  local waited=' for [1-9]\d*s'
  group "$(($1 / 4)) fibers \[waiting: chan receive\]" 'AwaitOrder .*\n.*ServeLunch' "$waited"
  group "$(($1 * 3 / 4)) fibers \[waiting: chan receive\]" 'AwaitOrder .*\n.*ServeDinner' "$waited"
  group '1 fiber \[waiting: sleep\]' '(?<![\w:])(weft::)?Sleep' ' "tied\\x1b"'"$waited on thread"
  group '1 fiber \[blocked in a call\]' AwaitLine ' "reader"'
  group '\d+ fibers? \[runnable\]' KeepYielding ' "yielder"'
  group '\d+ fibers? \[preempted\]' Spin ' "hog" for .* on thread'
}

looks=(-ex 'weft fibers' -ex 'weft fiber 2 backtrace full')
expect_locals() {
  expect '\[waiting: chan receive\] fiber 2 .*\n#\d+ .*Switch' \
    'AwaitOrder .*\n +table = 4711\n#\d+ .*ServeLunch .*\n +lunch = 1\n'
}

echo "A live process, which is left as it was"
start 40
state=(-ex 'thread apply all info registers' -ex frame -ex thread)
debug -p "$pid" -ex 'thread 3' -ex 'up 2' -ex 'echo <<\n' "${state[@]}" -ex 'echo >>\n' \
  "${looks[@]}" -ex 'weft fiber 999' -ex 'weft fiber x' -ex 'weft fiber 2 nonsense' \
  -ex 'echo <<\n' "${state[@]}" -ex 'echo >>\n' -ex 'weft gcore whole' -ex 'gcore plain'
expect_every_state 40
expect_locals
expect 'Fiber 999 has not started' 'Usage: weft fiber ID' 'Undefined command: "nonsense"'
expect '(?s)\n<<(\n.{1000,}?\n)>>\n.*\n<<\1>>\n'
echo >&3
wait "$pid"

echo "A core from weft gcore"
debug "$subject" whole "${looks[@]}"
expect_every_state 40
expect_locals

echo "A core from gcore, which is whole only before Linux 6.13"
debug "$subject" plain -ex 'weft fibers'
expect 'Make one with .weft gcore.|\n72 fibers\n'
rm whole plain

if [[ $(</proc/sys/kernel/core_pattern) != core ]] || ! ulimit -c unlimited; then
  echo "Skipping the kernel's core, which this system does not write here"
else
  echo "A core from the kernel"
  start 40
  kill -ABRT "$pid"
  wait "$pid" || true
  debug "$subject" core* "${looks[@]}"
  expect_every_state 40
  expect_locals
  rm core*
fi

echo "A running fiber, and those that have not started"
debug "$subject" -ex 'weft fibers' -ex 'break AfterSpawning' -ex run -ex 'weft fibers' -ex continue
expect 'no process or core' '\n1001 fibers\n' '\n1000 fibers \[not started\]\n' 'exited normally'
group '1 fiber \[running\]' AfterSpawning ' "main" on thread'

echo "100,000 fibers"
start 100000
debug -p "$pid" -ex 'weft fibers'
expect_every_state 100000
expect 'and 74990 more'
echo >&3
wait "$pid"

echo "Another program"
debug "$(command -v gdb)" -ex 'weft fibers'
expect 'does not run Weft'
