#!/bin/bash
# A short soak passes, and each of its checks notices a planted fault.
set -euo pipefail
soak=tests/stress/soak
export TMPDIR=$TEST_TMPDIR
ulimit -c 0

# expect STATUS PATTERN FLAG...: the pattern may span lines.
expect() {
  local output status=0
  output=$("$soak" "${@:3}" 2>&1) || status=$?
  [[ $status == "$1" && $output =~ $2 ]] && return
  echo "$output"
  echo "soak ${*:3}: expected status $1 and /$2/, and got status $status"
  return 1
}

# These mostly wait, so they run side by side.
jobs=()
plant() {
  expect 1 "FAILED: $2" --plant="$1" --procs=2 --seconds=1 --seed=1 "${@:3}" &
  jobs+=($!)
}
plant stall 'stall in round 1, of[^'$'\n'']* "ring".*chan receive.*PassRoundARing' --stall_seconds=1
plant lost-message 'message 0 arrived 0 times'
plant repeated-message 'message 0 arrived 2 times'
plant lost-fiber '[0-9]+ fibers were created and [0-9]+ finished, with [1-9]'
plant heap 'the heap \(KiB\) grew'
plant pages 'resident memory \(KiB\) grew'
plant threads 'threads grew'
plant descriptors 'descriptors grew'
for job in "${jobs[@]}"; do wait "$job"; done

expect 2 '--seconds must be positive' --seconds=0
# No count of the ledger's is zero.
did_everything='descriptors'$'\n''( +[1-9][0-9]* [A-Za-z -]+'$'\n'')+ +[1-9][0-9]* dumps.*soak: passed'
expect 0 "$did_everything" --procs=16 --seconds=4 --seed=2 &
expect 0 "$did_everything" --procs=2 --seconds=4 --seed=3
wait $!
WEFTDEBUG=idle=poll expect 0 "$did_everything" --procs=1 --seconds=2 --seed=4
