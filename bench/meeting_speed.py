#!/usr/bin/env python3
"""Measures `t3 meet`: the time to the first prompt, and the server's memory.

It builds its networks out of namespaces, so it needs root. T3 names the binary.
With --internet it measures meetings through the two DHTs of model_internet.py instead.
"""

import argparse
import asyncio
import contextlib
import itertools
import socket
import statistics
import struct
import sys
import time
import zlib
from pathlib import Path

sys.path.extend(str(Path(__file__).resolve().parents[1] / it) for it in ("scripts", "bench/rigs"))
from model_internet import DHT_NETWORKS, Internet, dht
from namespaces import SERVER, Machine, Network

ROUND_TRIP = 0.1
JOIN, ROSTER = 1, 3


async def time_to_prompt(a: Machine, b: Machine, flags: str, head_start: float = 1.5) -> float:
    """From just before the second process starts, until X is asked for its move."""
    first = await a.t3(f"meet {flags}")
    code = (await first.next("code"))["code"]
    await asyncio.sleep(head_start)
    started = time.monotonic()
    players = [first, await b.t3(f"meet {code} {flags}")]
    turns = [asyncio.ensure_future(player.next("turn")) for player in players]
    done, _ = await asyncio.wait(turns, timeout=60, return_when=asyncio.FIRST_COMPLETED)
    elapsed = time.monotonic() - started
    done.pop().result()
    for turn, player in zip(turns, players, strict=True):
        turn.cancel()
        player.process.kill()
    return elapsed


async def report(name: str, a: Machine, b: Machine, flags: str, runs: int) -> float:
    times = [await time_to_prompt(a, b, flags) for _ in range(runs)]
    print(f"| {name} | {statistics.median(times) * 1000:.0f} ms | {max(times) * 1000:.0f} ms |")
    return max(times)


async def through_the_dht(runs: int) -> bool:
    """The runs of a row go side by side, each with two homes of its own."""
    print("| DHT | the code was made | median | slowest |\n|---|---|--:|--:|")
    medians = {}
    async with Network() as network:
        internet = await Internet.build(network)
        for quality, head_start in itertools.product(DHT_NETWORKS, [15, 0]):
            homes = [(await internet.home(network, "keeps ports")).machine for _ in range(2 * runs)]
            flags = f"--internet {dht(quality)}"
            # The first player looks every 2 s or so, and the second may come at any point of that.
            starts = [head_start + 2 * run / runs if head_start else 0 for run in range(runs)]
            pairs = zip(homes[::2], homes[1::2], starts, strict=True)
            times = await asyncio.gather(*(time_to_prompt(a, b, flags, at) for a, b, at in pairs))
            when = f"{head_start} s before" if head_start else "at that moment"
            median = medians[quality, head_start] = statistics.median(times)
            print(f"| {quality} | {when} | {median:.1f} s | {max(times):.1f} s |")
    return medians["good", 15] < 10


def join(player: socket.socket, room: int, token: int) -> int:
    """Takes or keeps a seat, and returns how many others are in the room."""
    cookie = bytes(8)
    while True:
        request = b"TM\x01" + struct.pack(">BIQ", JOIN, room, token) + cookie
        player.sendto(request + struct.pack(">I", zlib.crc32(request)), ("127.0.0.1", 4100))
        answer = player.recv(1500)
        if answer[3] == ROSTER:
            return answer[20]
        assert len(answer) == 24, "the server has no seat"
        cookie = answer[12:20]


def fill_rooms(rooms: int) -> None:
    """Every player has an address of its own, which costs the server most."""
    # The first player comes once more at the end, to show that no room has expired yet.
    for seat in [*range(2 * rooms), -1]:
        token = max(seat, 0)
        with contextlib.closing(socket.socket(type=socket.SOCK_DGRAM)) as player:
            player.bind((socket.inet_ntoa(struct.pack(">I", 0x7F01_0000 + token)), 5000))
            player.settimeout(10)
            assert join(player, token // 2, token) == seat % 2


async def main(runs: int, rooms: int) -> bool:
    print("| network | median | slowest |\n|---|--:|--:|")
    async with Network() as network:
        a, b = await network.lan("10.0.0.2/24", "10.0.0.3/24")
        lan = await report("one LAN", a, b, "", runs)
        await asyncio.gather(a.lose(30), b.lose(30))
        await report("one LAN, 30% loss", a, b, "", runs)

        internet = await network.switch(f"{SERVER}/24")
        await (await internet.t3("serve --meet 4100")).next("listening")
        a, b = [(await network.home(internet, n, "randomises ports"))[0] for n in (10, 11)]
        flags = f"--via {SERVER} --delay {ROUND_TRIP * 1000:.0f}ms"
        name = f"relayed, {ROUND_TRIP * 1000:.0f} ms to the server and back"
        trips = await report(name, a, b, flags, runs) / ROUND_TRIP

        machine = await network.machine()
        server = await machine.t3("serve --meet 4100")
        await server.next("listening")
        await machine.run(f"'{sys.executable}' '{Path(__file__).resolve()}' --fill --rooms {rooms}")
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        megabytes = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6

    print(f"\nThe slowest relayed start took {trips:.1f} round trips to the server.")
    print(f"With {rooms:,} rooms of two, the server's peak memory was {megabytes:.1f} MB.")
    return lan < 1 and trips < 6 and megabytes < 50


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--rooms", type=int, default=10_000)
    parser.add_argument("--internet", action="store_true")
    parser.add_argument("--fill", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.fill:
        fill_rooms(options.rooms)
    elif options.internet:
        if not asyncio.run(through_the_dht(options.runs)):
            sys.exit("A target was missed: 10 s in the good DHT.")
    elif not asyncio.run(main(options.runs, options.rooms)):
        sys.exit("A target was missed: 1 s on a LAN, 6 round trips, or 50 MB.")
