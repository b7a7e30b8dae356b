#!/bin/bash
# Drives the gateway with curl and wrk.
source examples/common/testing.sh
gateway=$1
backend=$2

get() { curl -q --noproxy '*' -sS -m 60 -w '%{http_code}' "$@"; }
start_backend() { start "$1" "$backend" --listen=127.0.0.1:0 --name="$1" "${@:2}"; }
start_gateway() { start gateway "$gateway" --listen=127.0.0.1:0 --deadline=1m "$@"; }
# Fails if the machine was too busy to finish any request within the second.
load() {
  wrk -t1 -c16 -d1s --timeout 60s "$1" >"$work/wrk" 2>&1
  expect '' grep -E 'Socket errors|Non-2xx|unable' "$work/wrk"
  grep -qE ' [1-9][0-9]* requests in' "$work/wrk"
}

expect "gateway $(<VERSION)" "$gateway" --version
expect 'Usage: gateway*--hedge_after=50ms*--listen=127.0.0.1:8080*' "$gateway" --help
expect '*--services is needed*' "$gateway"
expect '*must start with http://*' "$gateway" --services=127.0.0.1:1
expect '*cannot use the certificate "absent": No such file*' \
  "$gateway" --services=http://127.0.0.1:1 --certificate=absent

openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
  -addext subjectAltName=IP:127.0.0.1 -keyout "$work/key" -out "$work/certificate" 2>/dev/null
tls=(--certificate="$work/certificate" --key="$work/key")

start_backend a && a=http://127.0.0.1:$port a_pid=$pid
start_backend b "${tls[@]}" && b=https://127.0.0.1:$port
start_backend stuck --delay=1h --log && stuck=http://127.0.0.1:$port stuck_pid=$pid
start_backend slow --delay=1s --log && slow=http://127.0.0.1:$port
start_backend gone && gone=http://127.0.0.1:$port
stop "$pid"

# Fan-out, over HTTP and then HTTPS.
start_gateway --services=" $a/, ${b^^}," --ca_file="$work/certificate"
url=http://127.0.0.1:$port
expect $'a /x\nb /x\n200' get "$url/x"
expect $'a /x\nb /x\n1a /y\nb /y\n0' get -w '%{num_connects}' "$url/x" "$url/y"
expect '*Content-Length: 10*200' get --head "$url/x"
expect '*only GET*501' get -d body "$url/x"
expect '*HTTP: bad*400' get -X 'NOT HTTP' "$url/x"
eventually load "$url/x"
# The pooled connections die with their backend.
stop "$a_pid"
gateway_pid=$pid
start a_again "$backend" --listen="${a#http://}" --name=a
expect $'a /x\nb /x\n200' get "$url/x"
stop "$gateway_pid"

start_gateway --services="$a" "${tls[@]}"
url=https://127.0.0.1:$port
expect $'a /x\n200' get --cacert "$work/certificate" "$url/x"
expect $'a /x\n200' get --cacert "$work/certificate" --tls-max 1.2 "$url/x"
eventually load "$url/x"
stop "$pid"

start_gateway --services="$b"
expect '*certificate is refused*502' get "http://127.0.0.1:$port/x"
stop "$pid"

# Hedging passes a silent replica, and a failure does not wait for the timer.
start_gateway --services="$stuck|$a" --hedge_after=10ms
expect $'a /hedged\n200' get "http://127.0.0.1:$port/hedged"
stop "$pid"
start_gateway --services="$gone|$a|$stuck" --hedge_after=1h
expect $'a /direct\n200' get "http://127.0.0.1:$port/direct"
expect '' grep direct "$work/stuck.log"
stop "$pid"

# A deadline, and an error that cancels the other service's wait.
start_gateway --services="$a,$stuck" --deadline=50ms
expect '*deadline*504' get "http://127.0.0.1:$port/x"
stop "$pid"
start_gateway --services="$stuck,$gone" --deadline=1h
expect '*Connection refused*502' get "http://127.0.0.1:$port/x"
stop "$pid"

# Shutting down answers the request under way, and drops an idle connection.
start_gateway --services="$slow"
exec 3<>"/dev/tcp/127.0.0.1/$port"
get "http://127.0.0.1:$port/last" >"$work/last" 2>&1 &
client=$!
eventually grep -q /last "$work/slow.log"
stop "$pid"
wait "$client"
expect $'slow /last\n200' cat "$work/last"

{ kill -KILL "$stuck_pid" && wait "$stuck_pid"; } 2>/dev/null # It would answer first.
((failed == 0))
