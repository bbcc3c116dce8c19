#!/usr/bin/env bash
# Checks the Wireshark dissector with tshark, on a capture that the real encoder makes.
set -euo pipefail
cd "$(dirname "$0")/../.."
capture=$(mktemp)
trap 'rm "$capture"' EXIT
T3_CAPTURE=$capture cargo test --quiet --test protocol the_capture >/dev/null

# expect FILTER FIELD VALUES: over the frames that match, the field has just these values.
expect() {
    local found
    found=$(tshark -n -X lua_script:wireshark/t3.lua -r "$capture" -Y "$1" -T fields -e "$2" \
        2>/dev/null | tr ',' '\n' | grep . | sort -u | paste -sd' ' || true)
    if [[ $found != "$3" ]]; then
        echo "FAILED: $2 where $1 is \"$found\", not \"$3\""
        exit 1
    fi
}

expect udp _ws.col.Protocol "T3"
expect t3peer t3peer.type "1 2 3"
expect t3peer t3peer.kind "0 1 10 11 12 2 3 4 5 6 7 8 9"
expect t3peer t3peer.message "1 2 3 4 5 6"
expect "t3peer.stream || t3peer.largest" udp.port "41001"
expect "t3peer.segment == 02:42:32 && t3peer.offset < 7" t3peer.offset "0 3 6"
expect "t3peer.latest == 1 && t3peer.segment contains \"state\"" t3peer.channel "200"
expect "t3peer.received > 330000" t3peer.received "$((8 * 3 + 3 + 30000 + 3 + 300000))"
expect t3peer.sum udp.port "41001"
expect t3peer.padding udp.length "$((8 + 1472))"
expect t3peer t3peer.reason "4"
expect t3peer t3peer.replaces "0x463dfcfd"
expect t3peer t3peer.name "Ada"
expect "t3peer.message == 2" t3peer.move "A1 B2"
expect "t3peer.move_number == 2" t3peer.move "A1"
expect "t3peer.side == 1" t3peer.moves "2"
expect "frame.number == 1" t3peer.nonce "0xc476243a20373f02"
expect "frame.number == 2" t3peer.claim_ipv4 "192.0.2.7"
expect "t3peer.pake || t3peer.ciphertext" udp.port "41000"
expect t3peer.malformed udp.length "15"
expect "t3peer.corrupt && !t3peer.malformed" t3peer.checksum "0x6f6f7073"
echo "ok: the dissector reads every kind of datagram"
