#!/usr/bin/env bash
# Calls each kind of UDP socket at its machine's second address, from behind a firewall that drops
# answers from any other address.
# Usage: called_address.sh PATH_TO_T3. It needs root, iproute2 and nftables.
set -euo pipefail

if [[ $EUID -ne 0 ]]; then
    echo "skipped: making network namespaces needs root"
    exit 0
fi
t3=$(realpath "${1:?usage: called_address.sh PATH_TO_T3}")
caller=t3-caller-$$
called=t3-called-$$
out=$(mktemp -d)
failures=0

stop_all() {
    # shellcheck disable=SC2046 # One word for each process.
    kill $(jobs -p) 2>/dev/null || true
    wait
    rm -f "$out"/*
}

clean_up() {
    stop_all
    ip netns del "$caller" || true
    ip netns del "$called" || true
    rm -r "$out"
}
trap clean_up EXIT

# listen NAME ARGUMENTS... starts t3 on the machine that is called, and waits for its socket.
listen() {
    timeout 60 ip netns exec "$called" "$t3" "${@:2}" --json >"$out/$1" 2>&1 &
    for _ in {1..200}; do
        grep -qs listening "$out/$1" && return
        sleep 0.05
    done
}

# call CASE ARGUMENTS... plays a whole game from behind the firewall.
call() {
    if timeout 15 ip netns exec "$caller" "$t3" "${@:2}" --json --bot=random >"$out/caller" 2>&1 &&
        grep -q '"result":"\(win\|loss\|draw\)"' "$out/caller"; then
        echo "ok: $1"
    else
        echo "FAILED: $1"
        tail -n 3 "$out"/*
        failures=$((failures + 1))
    fi
    stop_all
}

ip netns add "$caller"
ip netns add "$called"
ip -n "$caller" link add wire mtu 1280 type veth peer name wire mtu 1280 netns "$called"
ip -n "$caller" address add 10.78.0.1/24 dev wire
ip -n "$called" address add 10.78.0.2/24 dev wire
ip -n "$called" address add 10.78.0.3/24 dev wire
seconds=(10.78.0.3)
# The system never picks a deprecated address, just as it prefers a privacy address.
if ip -n "$caller" address add fd78::1/64 dev wire nodad; then
    ip -n "$called" address add fd78::2/64 dev wire nodad
    ip -n "$called" address add fd78::3/64 dev wire nodad preferred_lft 0
    seconds+=("[fd78::3]")
else
    echo "skipped: this machine has no IPv6"
fi
for side in "$caller" "$called"; do
    ip -n "$side" link set lo up
    ip -n "$side" link set wire up
done
ip netns exec "$caller" nft -f - <<'RULES'
table inet firewall {
    chain input {
        type filter hook input priority 0
        meta l4proto udp ip saddr != 10.78.0.3 drop
        meta l4proto udp ip6 saddr != fd78::3 drop
    }
}
RULES

for second in "${seconds[@]}"; do
    listen peer --listen --bot=random
    call "a listening peer at $second" "$second:4098"

    listen server serve
    call "serve --peers at $second" "$second:4098"

    listen server serve --peers 5000
    listen relay relay 127.0.0.1:5000 --port 4098
    call "a relay at $second" "$second:4098"

    listen server serve --lab 4097
    call "serve --lab at $second" "${second//[][]/}" invite

    # The relay passes on a datagram that needs fragments, in both directions.
    listen relay relay 127.0.0.1:5000 --port 4098
    ip netns exec "$called" python3 - "$caller" "${second//[][]/}" <<'PYTHON' || failures=$((failures + 1))
import socket, subprocess, sys
target = socket.socket(type=socket.SOCK_DGRAM)
target.bind(("127.0.0.1", 5000))
target.settimeout(10)
client = subprocess.Popen(["ip", "netns", "exec", sys.argv[1], "bash", "-c", f"""
    exec 3<>/dev/udp/{sys.argv[2]}/4098
    dd if=/dev/zero bs=4000 count=1 status=none >&3
    [[ $(timeout 10 dd bs=9000 count=1 status=none <&3 | wc -c) == 4000 ]]"""])
target.sendto(*target.recvfrom(9000))
print("FAILED:" if client.wait() else "ok:", "4,000 bytes through a relay at", sys.argv[2])
sys.exit(client.returncode)
PYTHON
    stop_all
done

listen server serve --bind 0.0.0.0
call "a socket for IPv4 alone" 10.78.0.3

listen acceptor 10.78.0.1 accept --bot=random
call "a lab acceptor" 10.78.0.3 invite

((failures == 0))
