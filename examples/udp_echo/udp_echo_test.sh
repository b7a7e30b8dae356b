#!/bin/bash
# Runs udp_echo on both paths, against the kernel's own UDP, TCP and ping in
# another network namespace.
# shellcheck disable=SC2317 # expect and eventually call the functions.
echo=$1 kv=$2 weftd=$3
PATH=$PATH:/usr/sbin:/sbin
if [[ $# == 3 && $(</proc/self/uid_map) == *4294967295 ]] && unshare --net true 2>/dev/null; then
  exec unshare --net "$0" "$@" isolated
fi
source examples/common/testing.sh

# echoes HOST PORT COUNT SIZE: each datagram comes from a port of its own.
echoes() {
  local i text socket right=0
  for ((i = 0; i < $3; ++i)); do
    printf -v text "%0${4}d" "$i"
    exec {socket}<>"/dev/udp/$1/$2"
    dd bs=64k iflag=fullblock status=none <<<"$text" >&"$socket"
    [[ $(timeout 60 dd bs=64k count=1 status=none <&"$socket") == "$text" ]] || break
    ((++right))
  done
  echo "$right came back"
}
export -f echoes

[[ $# == 3 ]] || ip link set lo up
expect "udp_echo $(<VERSION)" "$echo" --version
expect 'Usage: udp_echo*--interface*--listen*--xdp*' "$echo" --help
expect '*--interface needs --xdp' "$echo" --interface=lo
expect '*lo: not an Ethernet interface' "$echo" --xdp --listen=127.0.0.1:0
start loopback "$echo" --listen=127.0.0.1:0
expect '2 came back' echoes 127.0.0.1 "$port" 2 60000
stop "$pid"
if [[ $# == 3 ]]; then
  echo "SKIPPED the rest: network namespaces and AF_XDP need root, outside any user namespace."
  exit "$failed"
fi

unshare --net sleep infinity &
client=$!
has_moved() { [[ $(readlink "/proc/$client/ns/net") != "$(readlink /proc/$$/ns/net)" ]]; }
eventually has_moved
far() { nsenter --net=/proc/$client/ns/net bash -c '"$@"' far "$@"; }
queues=(numtxqueues 4 numrxqueues 4)
ip link add near "${queues[@]}" type veth peer far "${queues[@]}" netns $client
ip address add 10.9.0.1/24 dev near
ip address add fd09::1/64 dev near nodad
far ip address add 10.9.0.2/24 dev far
far ip address add fd09::2/64 dev far nodad
ip link set near up
far ip link set far up
eventually far ping -q -c 1 -W 1 fd09::1 >/dev/null
start kv "$kv" '--listen=[::]:7007'

# TCP uses the same port.
everything_works() {
  for host in 10.9.0.1 fd09::1; do
    expect '16 came back' far echoes $host 7007 16 64
    expect '1 came back' far echoes $host 7007 1 9000
    expect '* 1 received*' far ping -c 1 -W 60 $host
    expect PONG far redis-cli -h $host -p 7007 ping
  done
}
programs() { ip link show near | grep -c prog/xdp; }

start kernel "$echo" '--listen=[::]:7007'
everything_works
stop "$pid"

xdp=("$echo" '--listen=[::]:7007' --xdp --interface=near)
expect '*near: missing CAP_BPF and CAP_NET_ADMIN and CAP_NET_RAW' \
  setpriv --bounding-set=-all "${xdp[@]}"
start xdp setpriv --bounding-set=-all,+bpf,+net_admin,+net_raw,+ipc_lock "${xdp[@]}"
server=$pid
expect '*AF_XDP in copy mode on 4 queues of near, listening*' cat "$work/xdp.log"
expect 1 programs
expect '*has an XDP program already*' "$echo" --listen=10.9.0.1:7008 --xdp
everything_works

"$weftd" --listen=127.0.0.1:9338 --noebpf --pid="$server" 2>"$work/weftd.log" &
pid=$!
metrics() { curl -s http://127.0.0.1:9338/metrics | grep ^weft_xdp; }
eventually metrics >/dev/null
expect '*direction="receive",path="xdp"} 32*direction="receive",path="kernel"} 2*' metrics
expect '*mode="copy"} 4*' metrics
stop "$pid"
stop "$server"
expect '*received 32 through AF_XDP and 2 through the kernel' cat "$work/xdp.log"
expect 0 programs

start killed "${xdp[@]}"
kill -KILL "$pid"
wait "$pid" 2>/dev/null
is_detached() { [[ $(programs) == 0 ]]; }
eventually is_detached
start again env WEFTDEBUG=idle=poll "${xdp[@]}"
expect '4 came back' far echoes 10.9.0.1 7007 4 64
stop "$pid"
exit "$failed"
