"""Joins two network namespaces by a path with a delay, and perhaps a bottleneck and loss.

It passes IP packets between two tun devices, so TCP and UDP meet the same path. It needs no netem.
"""

import asyncio
import ctypes
import fcntl
import functools
import os
import struct
import subprocess
from dataclasses import astuple, dataclass
from pathlib import Path

from namespaces import Machine, Network

ADDRESSES = ("198.51.100.1", "198.51.100.2")
# From linux/if_tun.h.
TUNSETIFF = 0x400454CA
IFF_TUN_NO_PI = 0x1001
# TCP may then fill the longest and fastest of these paths.
TCP_BUFFERS = "4096 131072 33554432"


@dataclass(frozen=True)
class SlowPath:
    """Each direction is like this. The units are bits and seconds."""

    delay: float
    rate: float = 0
    queue: float = 0
    loss: float = 0
    discipline: str = "drop-tail"

    def __str__(self) -> str:
        kind = "" if self.discipline == "drop-tail" else f", {self.discipline}"
        sizes = f"{self.delay * 2000:g} ms, {self.rate / 1e6:g} Mbit/s, {self.queue * 1000:g} ms"
        return f"{sizes}, {self.loss * 100:g}%{kind}"


@functools.cache
def forwarder() -> Path:
    program = Path(__file__).resolve().parents[2] / "target/slow_path"
    source = Path(__file__).with_suffix(".rs")
    if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
        program.parent.mkdir(exist_ok=True)
        subprocess.run(["rustc", "--edition=2024", "-O", "-o", program, source], check=True)
    return program


def open_tun(machine: Machine) -> int:
    """Makes the device inside the machine's namespace, and never in ours."""
    ours = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
    theirs = os.open(f"/proc/{machine.pid}/ns/net", os.O_RDONLY)
    setns = ctypes.CDLL(None).setns
    assert setns(theirs, 0) == 0
    try:
        device = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
        fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", b"wan", IFF_TUN_NO_PI))
        return device
    finally:
        assert setns(ours, 0) == 0
        os.close(ours)
        os.close(theirs)


async def join(network: Network, path: SlowPath) -> tuple[Machine, Machine]:
    """Two machines with a device `wan`."""
    buffers = [f"echo {TCP_BUFFERS} >/proc/sys/net/ipv4/tcp_{it}mem" for it in "rw"]
    machines = [await network.machine("; ".join(buffers)) for _ in ADDRESSES]
    first, second = map(open_tun, machines)
    settings = map(str, astuple(path))
    process = await asyncio.create_subprocess_exec(
        forwarder(), *settings, stdin=first, stdout=second
    )
    network.push_async_callback(process.wait)
    network.callback(process.kill)
    os.close(first)
    os.close(second)
    for machine, address in zip(machines, ADDRESSES, strict=True):
        await machine.run(f"ip address add {address}/24 dev wan; ip link set wan up qlen 10000")
    return machines[0], machines[1]
