#!/bin/bash
# Runs `weftctl trace export` and `view` on real traces, and has Go's pprof read
# the profiles. GO names another Go than Debian's.
# shellcheck disable=SC2317 # `expect` and `eventually` call the functions.
source examples/common/testing.sh
weftctl=$(realpath "$1")
cp "$2" "$work/subject"
cd "$work" || exit

pprof() { HOME=$work "${GO:-/usr/lib/go-1.19/bin/go}" tool pprof "$@"; }
# Prints which of the subject's functions a profile has.
functions() {
  pprof -traces "$@" | grep -oE 'AwaitParcel|AwaitLetter|VisitKernel|TakeNap|BurnCpu' | sort -u | xargs
}
status() {
  "$@" 2>&1
  echo "status $?"
}

expect '' env WEFTDEBUG=trace=t ./subject waits
./subject sample sample
./subject spin >spin.log &
eventually grep -q ready spin.log
profiled() { "$weftctl" profile --pid=$! --seconds=0.3 --out=cpu.pprof 2>&1 | grep -q burner; }
eventually profiled
kill $!
for format in sched net sync syscall; do
  expect "t.$format.pprof" "$weftctl" trace export t --format="$format"
done

# The names must come from the profiles.
rm -f subject
expect AwaitLetter functions t.net.pprof
expect AwaitParcel functions t.sync.pprof
expect '*VisitKernel' functions t.syscall.pprof
expect 'AwaitLetter AwaitParcel*' functions t.sched.pprof
expect BurnCpu functions -tagfocus=fiber=burner cpu.pprof
expect AwaitLetter functions -tagfocus=fiber=reader t.sched.pprof
expect AwaitParcel functions -tagfocus=task=delivery t.sync.pprof
expect '*fiber: Total*</script>\\xff<b>*site: Total*subject.cc:*' pprof -tags t.sched.pprof
expect '*AwaitParcel*subject.cc:*' pprof -top -lines -cum t.sync.pprof
expect '*s   weft::Socket::Read
             AwaitLetter
*' pprof -traces t.net.pprof

# The sample's times are known.
profile() {
  "$weftctl" trace export sample --format="$1" --out=- 2>/dev/null | cat >p
  pprof -top "${@:2}" p
}
expect '*77 events were dropped*of 26ms total*20ms * Take*5ms * \[spawned at main.cc:42]*' profile sched
expect '*accounting for 25ms*' profile sched -tagfocus=fiber_id=2
expect '*accounting for 20ms*' profile sched '-tagfocus=reason=woken by a fiber'
expect '*of 10ms total*10ms * Take*' profile ' Sync '
expect '*of 20ms total*20ms * Save*' profile syscall
expect '*Type: cpu*of 10ms total*6ms * Work*3ms * Take*1ms * \[scheduler]*' profile cpu
expect '*of 0 total*' profile net

expect t.pftrace "$weftctl" trace export t
expect t.html "$weftctl" trace view t
head -c 150 sample >start
expect '*no CPU samples*' "$weftctl" trace export start --format=cpu
head -c -3 t >short
expect 'Only part of the trace could be read: *short.html' "$weftctl" trace view short

cp t before
ln -s t link
expect '*link is the trace itself*status 1' status "$weftctl" trace export t --out=link
expect '*./t is the trace itself*status 1' status "$weftctl" trace view t --out=./t
expect '' cmp t before
expect '*--format is perfetto, *not "json"*status 1' status "$weftctl" trace export t --format=json
expect '*cannot write /dev/full: No space*status 1' status "$weftctl" trace view t --out=/dev/full
expect '*give --out*status 1' status "$weftctl" trace view <(cat t)
cp t.html before
expect '*spin.log*status 1' status "$weftctl" trace view spin.log --out=t.html
expect '' cmp t.html before
exit "$failed"
