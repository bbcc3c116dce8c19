#!/usr/bin/env python3
"""Runs a small DHT for `model_internet.py`, which starts it in a namespace with no way out.

Usage: dht_nodes.py PREFIX good|bad|lying

Node N is at PREFIX.N, port 6881. The good DHT is 12 nodes of libtorrent. The bad one has 28 more:
20 dead, 4 slow, and 4 that invent peers. The lying one has 4 more, which all list one invented
peer beside the true ones, and name private addresses as nodes. It prints a line when it is ready,
and ends with stdin.
"""

import asyncio
import importlib
import ipaddress
import random
import struct
import sys
from typing import Any, cast

libtorrent: Any = importlib.import_module("libtorrent")

PORT = 6881
HONEST = 12
OTHERS = {"good": [], "bad": ["dead"] * 20 + ["slow"] * 4 + ["liar"] * 4, "lying": ["subtle"] * 4}
SLOW_BY = [0.5, 1.0, 1.5, 2.5]
# Every liar lists these, beside fresh addresses in the same network.
INVENTED = [(f"46.0.0.{n}", 5000) for n in range(1, 21)]
NOT_PUBLIC = [(ip, 5000) for ip in ["192.168.1.1", "10.0.0.9", "127.0.0.1", "224.0.0.1"]]
Address = tuple[str, int]


def compact(address: Address) -> bytes:
    return ipaddress.IPv4Address(address[0]).packed + struct.pack(">H", address[1])


def node_id(ip: str, rng: random.Random) -> bytes:
    """An id that fits the address (BEP 42), since clients prefer such nodes."""
    last = rng.randrange(256)
    crc = 0xFFFF_FFFF
    for byte in (int(ipaddress.IPv4Address(ip)) & 0x030F_3FFF | (last & 7) << 29).to_bytes(4):
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F6_3B78 * (crc & 1)
    return (crc ^ 0xFFFF_FFFF).to_bytes(4)[:3] + rng.randbytes(16) + bytes([last])


class BadNode(asyncio.DatagramProtocol):
    """Behaves well towards the other nodes, so that they go on recommending it."""

    def __init__(self, kind: str, ip: str, rng: random.Random, others: list[bytes]) -> None:
        self.kind, self.ip, self.rng, self.others = kind, ip, rng, others
        self.id = node_id(ip, rng)
        self.delay = SLOW_BY[len(others) % len(SLOW_BY)] if kind == "slow" else 0
        self.peers: dict[bytes, set[Address]] = {}
        others.append(self.id + compact((ip, PORT)))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.DatagramTransport, transport)

    def datagram_received(self, data: bytes, sender: Address) -> None:
        query = libtorrent.bdecode(data) if data else None
        is_player = sender[0].rsplit(".", 1)[0] != self.ip.rsplit(".", 1)[0]
        if not query or query.get(b"y") != b"q" or (is_player and self.kind == "dead"):
            return
        seen = INVENTED[0] if is_player and self.kind == "liar" else sender
        answer = {"ip": compact(seen), "r": self.answer(query, sender), "t": query[b"t"], "y": "r"}
        delay = self.delay if is_player else 0
        send = self.transport.sendto
        asyncio.get_running_loop().call_later(delay, send, libtorrent.bencode(answer), sender)

    def answer(self, query: dict[bytes, Any], sender: Address) -> dict[str, Any]:
        answer: dict[str, Any] = {"id": self.id}
        peers = self.peers.setdefault(query[b"a"].get(b"info_hash", b""), set())
        if query[b"q"] == b"announce_peer":
            peers.add((sender[0], query[b"a"][b"port"]))
        elif query[b"q"] != b"ping":
            answer["nodes"] = b"".join(self.rng.sample(self.others, min(8, len(self.others))))
        if query[b"q"] == b"get_peers":
            fresh = [
                (f"46.0.1.{self.rng.randrange(1, 255)}", self.rng.randrange(1, 65536))
                for _ in range(50)
            ]
            listed = INVENTED + NOT_PUBLIC + fresh if self.kind == "liar" else list(peers)
            if self.kind == "subtle":
                listed.append(INVENTED[0])
                key = query[b"a"][b"info_hash"]
                answer["nodes"] += b"".join(key + compact(node) for node in NOT_PUBLIC)
            answer["token"] = b"token"
            if listed:
                answer["values"] = [compact(peer) for peer in listed]
        return answer


def honest_settings(ip: str) -> dict[str, object]:
    return {
        "listen_interfaces": f"{ip}:{PORT}",
        "dht_bootstrap_nodes": "",
        "enable_lsd": False,
        "enable_upnp": False,
        "enable_natpmp": False,
        # All the nodes are in one network, and many players ask them at once.
        "dht_ignore_dark_internet": False,
        "dht_restrict_routing_ips": False,
        "dht_restrict_search_ips": False,
        "dht_upload_rate_limit": 1_000_000,
    }


async def main(prefix: str, quality: str) -> None:
    loop, rng = asyncio.get_running_loop(), random.Random(1)
    kinds = OTHERS[quality]
    ips = [f"{prefix}.{n}" for n in range(1, 1 + HONEST + len(kinds))]
    others: list[bytes] = []
    for kind, ip in zip(kinds, ips[HONEST:], strict=True):
        node = BadNode(kind, ip, rng, others)
        await loop.create_datagram_endpoint(lambda node=node: node, (ip, PORT))  # type: ignore[misc]
    sessions = [libtorrent.session(honest_settings(ip)) for ip in ips[:HONEST]]
    while not all(session.is_dht_running() for session in sessions):
        await asyncio.sleep(0.05)
    for session in sessions:
        for ip in rng.sample(ips, len(ips)):
            session.add_dht_node((ip, PORT))
    await asyncio.sleep(2)
    print("ready", flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
