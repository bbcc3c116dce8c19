"""Runs real t3 processes for the other scripts. T3 names the binary; otherwise it is built."""

import asyncio
import contextlib
import functools
import itertools
import json
import os
import socket
import subprocess
import tempfile
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import IO, Any

ROOT = Path(__file__).resolve().parent.parent
Event = dict[str, Any]

# Below the kernel's own range, so that nothing takes a port between the probe and its use.
_ports = (10_000 + (os.getpid() * 397 + step) % 20_000 for step in itertools.count())


@functools.cache
def binary() -> str:
    if path := os.environ.get("T3"):
        return path
    subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=ROOT, check=True)
    return str(ROOT / "target/release/t3")


def free_port() -> int:
    while True:
        port = next(_ports)
        with socket.socket(type=socket.SOCK_DGRAM) as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def pair() -> tuple[str, str]:
    """The arguments for two peers that call each other on loopback. The first is x."""
    low, high = sorted([free_port(), free_port()])
    side = "127.0.0.1:{} --port {} --bind 127.0.0.1"
    return side.format(low, high), side.format(high, low)


class Player:
    def __init__(self, process: asyncio.subprocess.Process, stderr: IO[str]) -> None:
        self.process, self.stderr = process, stderr
        self.events: list[Event] = []

    async def next(self, name: str) -> Event:
        assert self.process.stdout
        while line := await self.process.stdout.readline():
            self.events.append(json.loads(line))
            if self.events[-1]["event"] == name:
                return self.events[-1]
        status = await self.process.wait()
        self.stderr.seek(0)
        raise EOFError(f"t3 exited {status} before any {name} event: {self.stderr.read().strip()}")

    def type(self, line: str) -> None:
        assert self.process.stdin
        self.process.stdin.write(f"{line}\n".encode())

    async def finish(self) -> int:
        with contextlib.suppress(EOFError):
            await self.next("")
        return await self.process.wait()

    def last(self, name: str) -> Event:
        return next((event for event in reversed(self.events) if event["event"] == name), {})


@contextlib.asynccontextmanager
async def start(arguments: str, command: Sequence[str] = ()) -> AsyncIterator[Player]:
    """A t3 with --json, which is killed on the way out if it still runs.

    `command` runs another build than `binary()`.
    """
    words = [*(command or [binary()]), *arguments.split(), "--json"]
    pipe = subprocess.PIPE
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        process = await asyncio.create_subprocess_exec(*words, stdin=pipe, stdout=pipe, stderr=log)
        try:
            yield Player(process, log)
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    process.kill()
            await process.wait()
