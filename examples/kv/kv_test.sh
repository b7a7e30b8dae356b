#!/bin/bash
# Drives kv with redis-cli and redis-benchmark.
source examples/common/testing.sh
kv=$1

cli() { redis-cli -h 127.0.0.1 -p "$port" "$@"; }
gives() { [[ $(cli "${@:2}") == "$1" ]]; }

# raw FORMAT: sends those bytes, and prints what comes back until kv hangs up.
raw() {
  exec 3<>"/dev/tcp/127.0.0.1/$port"
  printf '%b' "$1" >&3
  tr -d '\r' <&3
}

expect "kv $(<VERSION)" "$kv" --version
expect 'Usage: kv*--listen=127.0.0.1:6379*' "$kv" --help
expect 'kv: address "6379": expected HOST:PORT' "$kv" --listen=6379

start kv "$kv" --listen=127.0.0.1:0
expect "kv: cannot listen on 127.0.0.1:$port: *in use" "$kv" --listen="127.0.0.1:$port"

expect PONG cli ping
expect '(nil)' cli --no-raw get absent
expect OK cli set greeting 'hello there'
expect 'hello there' cli GeT greeting
expect 1 cli incr count
expect 2 cli incr count
expect 'ERR value is not an integer*' cli incr greeting
expect OK cli set most 9223372036854775807
expect 'ERR value is not an integer or out of range*' cli incr most
expect 2 cli del count most absent
expect "ERR unknown command 'what'*" cli what
expect "ERR wrong number of arguments for 'get'*" cli get
expect 'ERR syntax error*' cli set a b nx

expect -1 cli ttl greeting
expect 1 cli expire greeting 100000
expect '@(100000|99???)' cli ttl greeting
expect 0 cli expire absent 1
expect 'ERR*out of range*' cli expire greeting 99999999999999
expect 1 cli expire greeting -1
expect -2 cli ttl greeting
expect OK cli set brief 1 px 50
eventually gives '' get brief

head -c 5000000 /dev/urandom >"$work/large"
expect OK cli -x set large <"$work/large"
expect '' cmp "$work/large" <(cli get large | head -c -1)

expect $'+OK\n$1\nb\n+OK' raw 'set a b\r\n\r\nget a\nquit\r\n'
expect $'+PONG\n-ERR Protocol error*' raw 'ping\r\n*1\r\n$-5\r\n'
expect '-ERR Protocol error*at most 67108864' raw "*1\r\n\$67108865\r\n"

# A client that reads nothing until it has sent everything.
exec 4<>"/dev/tcp/127.0.0.1/$port"
word=$(printf '%01000d' 0)
{ yes "echo $word" | head -n 20000; echo quit; } >&4
expect 20000 grep -c "$word" <&4

for name in first second; do cli subscribe news other >"$work/$name" 2>&1 & done
eventually gives 2 publish other hello
expect 0 cli publish weather rain
expect '*errors: 0, replies: 5000' cli --pipe < <(seq -f 'publish news item%.0f' 5000)
for name in first second; do
  eventually grep -q item5000 "$work/$name"
  expect '' cmp <(seq -f 'item%.0f' 5000) <(grep item "$work/$name")
done
expect '*subscribe*:1*not allowed while subscribed*unsubscribe*:0*+PONG*' \
  raw 'subscribe a\nget a\nunsubscribe\nping\nquit\n'

# A subscriber that never reads is dropped, and the publisher goes on.
exec 5<>"/dev/tcp/127.0.0.1/$port"
echo 'subscribe stuck' >&5
eventually gives 1 publish stuck hello
expect '*errors: 0, replies: 20000' cli --pipe < <(yes "publish stuck $word" | head -n 20000)
expect 0 cli publish stuck hello

benchmark() { redis-benchmark -h 127.0.0.1 -p "$port" --csv "$@"; }
expect '"test"*"PING_INLINE"*"SET"*"GET"*"INCR"*' benchmark -t ping,set,get,incr -n 5000
expect 5000 cli get counter:__rand_int__
expect '"test"*"INCR"*' benchmark -t incr -n 64000 -P 16 -c 20
expect 69000 cli get counter:__rand_int__

stop "$pid" # With the two subscribers still connected.

start unix "$kv" --listen="unix:$work/socket"
expect PONG redis-cli -s "$work/socket" ping
stop "$pid"
expect '*No such file*' ls "$work/socket"
((failed == 0))
