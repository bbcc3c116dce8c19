#!/usr/bin/env python3
"""Joins two network namespaces by a path with a delay, and perhaps a bottleneck.

It passes IP packets between two tun devices, so TCP and UDP meet the same path. It needs no netem.
"""

import collections
import contextlib
import fcntl
import os
import select
import struct
import subprocess
import sys
import time

from namespaces import Machine, Network, spawn

ADDRESSES = ("198.51.100.1", "198.51.100.2")
# From linux/if_tun.h.
TUNSETIFF = 0x400454CA
IFF_TUN_NO_PI = 0x1001


async def join(network: Network, delay: float, rate: float = 0, queue: float = 0) -> list[Machine]:
    """Two machines with a device `wan`. The units are bits and seconds."""
    middle = await network.machine()
    machines = [await network.machine() for _ in ADDRESSES]
    settings = [delay, rate, queue, *(machine.pid for machine in machines)]
    path = await spawn(network, *middle.enter(), sys.executable, __file__, *map(str, settings))
    assert path.stdout and await path.stdout.readline() == b"ready\n"
    for machine, address in zip(machines, ADDRESSES, strict=True):
        await machine.run(f"ip address add {address}/24 dev wan; ip link set wan up")
    return machines


def open_tun(pid: str) -> int:
    device = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", b"wan", IFF_TUN_NO_PI))
    subprocess.run(["ip", "link", "set", "wan", "netns", pid], check=True)
    return device


def forward(devices: list[int], delay: float, rate: float, queue: float) -> None:
    under_way = [collections.deque[tuple[float, bytes]]() for _ in devices]
    busy_until = [0.0, 0.0]
    while True:
        due = [packets[0][0] for packets in under_way if packets]
        timeout = max(min(due) - time.monotonic(), 0) if due else None
        readable, _, _ = select.select(devices, [], [], timeout)
        now = time.monotonic()
        for side, device in enumerate(devices):
            if device in readable:
                packet = os.read(device, 2048)
                if busy_until[side] - now <= queue:
                    busy_until[side] = max(busy_until[side], now)
                    busy_until[side] += len(packet) * 8 / rate if rate else 0
                    under_way[side].append((busy_until[side] + delay, packet))
            while under_way[side] and under_way[side][0][0] <= now:
                # That fails until the device is up.
                with contextlib.suppress(OSError):
                    os.write(devices[1 - side], under_way[side].popleft()[1])


if __name__ == "__main__":
    tuns = [open_tun(pid) for pid in sys.argv[4:]]
    print("ready", flush=True)
    forward(tuns, *map(float, sys.argv[1:4]))
