#!/usr/bin/env bash
# Plays between two network namespaces joined by a veth pair, with nftables for loss and NAT.
# Usage: netns.sh PATH_TO_T3. It needs root, iproute2 and nftables.
set -euo pipefail

if [[ $EUID -ne 0 ]]; then
    echo "skipped: making network namespaces needs root"
    exit 0
fi
t3=$(realpath "${1:?usage: netns.sh PATH_TO_T3}")
a=t3-a-$$
b=t3-b-$$
out=$(mktemp -d)

clean_up() {
    # shellcheck disable=SC2046 # One word for each process.
    kill $(jobs -p) 2>/dev/null || true
    ip netns del "$a" || true
    ip netns del "$b" || true
    rm -r "$out"
}
trap clean_up EXIT

fail() {
    echo "FAILED: $1"
    tail -n 20 "$out"/*
    exit 1
}

# start NAMESPACE NAME ARGUMENTS... runs t3 in the background, with its output in $out/NAME.
start() {
    timeout 120 ip netns exec "$1" "$t3" --json "${@:3}" >"$out/$2" 2>&1 <&0 &
}

wait_for() {
    for _ in {1..600}; do
        grep -qs "$2" "$out/$1" && return
        sleep 0.1
    done
    fail "$1 never said $2"
}

# expect CASE NAME_OF_X NAME_OF_O waits for both, and checks their marks and their moves.
expect() {
    for process in $(jobs -p); do
        wait "$process" || fail "$1: exit status $?"
    done
    grep -q '"mark":"x"' "$out/$2" || fail "$1: $2 is not x"
    grep -q '"mark":"o"' "$out/$3" || fail "$1: $3 is not o"
    grep -q '"result":"\(win\|loss\|draw\)"' "$out/$2" || fail "$1: no result"
    [[ $(grep '"move":' "$out/$2") == "$(grep '"move":' "$out/$3")" ]] || fail "$1: moves differ"
    echo "ok: $1"
    rm "$out"/*
}

# rules NAMESPACE TABLE CHAIN_BODY
rules() {
    ip netns exec "$1" nft "table ip $2 { chain only { $3; }; }"
}

ip netns add "$a"
ip netns add "$b"
ip -n "$a" link add wire type veth peer name wire netns "$b"
ip -n "$a" address add 10.77.0.20/24 dev wire
ip -n "$b" address add 10.77.0.3/24 dev wire
for side in "$a" "$b"; do
    ip -n "$side" link set lo up
    ip -n "$side" link set wire up
done

start "$a" first localhost --bot
wait_for first listening
start "$a" second localhost --bot
expect "t3 localhost, twice" first second

start "$b" inviter 10.77.0.20 invite --bot
wait_for inviter "Nothing listens"
start "$a" acceptor 10.77.0.3 accept --bot
expect "a lab inviter that starts first" acceptor inviter

rules "$a" firewall "type filter hook output priority 0; meta l4proto udp drop"
start "$a" a 10.77.0.3 --bot
start "$b" b 10.77.0.20 --bot
wait_for a "No answer"
ip netns exec "$a" nft delete table ip firewall
[[ $(grep -c "Cannot send" "$out/a") == 1 ]] || fail "not one warning for sends that fail"
expect "sends that fail with EPERM for a while" a b

for side in "$a" "$b"; do
    ip netns exec "$side" sh -c 'echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6' || true
    rules "$side" loss "type filter hook input priority 0; meta l4proto udp numgen random mod 100 lt 30 drop"
done

for ports in "1000 2000" "2000 1000" "4098 4098"; do
    read -r a_port b_port <<<"$ports"
    start "$a" a "10.77.0.3:$b_port" --port "$a_port" --bot=random
    start "$b" b "10.77.0.20:$a_port" --port "$b_port" --bot=random
    expect "30% loss, no IPv6, ports $ports: the higher IP is x" a b
done

# By its own address a is the higher, and by the one that b sees it is the lower.
ip -n "$a" address add 10.77.0.1/24 dev wire
rules "$a" nat "type nat hook postrouting priority 100; meta l4proto udp snat to 10.77.0.1 random"
start "$a" a 10.77.0.3 --bind 10.77.0.20 --port 5000 --bot=random
start "$b" b 10.77.0.1 --port 4098 --bot=random
expect "30% loss and NAT: one x" b a
ip netns exec "$a" nft delete table ip nat
ip -n "$a" address del 10.77.0.1/24 dev wire

start "$a" a 10.77.0.3 --port 6000 < <(wait_for changed yes && echo A1 A2 A3)
start "$b" b --listen < <(echo B1 B2)
wait_for a '"event":"start"'
wait_for b '"event":"start"'
ip -n "$a" address del 10.77.0.20/24 dev wire
ip -n "$a" address add 10.77.0.2/24 dev wire
echo yes >"$out/changed"
wait_for b "moved to 10.77.0.2:"
expect "30% loss and a new address in mid-game" a b
