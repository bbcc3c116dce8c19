#!/usr/bin/env python3
"""Measures t3 pipe beside the kernel's TCP, in network namespaces. It needs root.

echo:  a real ssh types keys at a real sshd over a round trip of 100 ms, with loss both ways.
share: the pipe and one CUBIC flow send through one bottleneck of 10 Mbit/s and 40 ms.
"""

import argparse
import asyncio
import contextlib
import os
import random
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.extend(str(Path(__file__).resolve().parents[1] / it) for it in ("scripts", "bench/rigs"))
import slow_path
import t3run
from namespaces import Machine, Network, spawn

CLIENT, SERVER = slow_path.ADDRESSES
LOSSES = (0, 2, 10, 30)
# A fast typist's mean gap, in seconds.
KEY_GAP = 0.1
# How long to wait for the last echoes. One that has not come by then counts with that wait.
LAST_ECHO = 30
QUEUES = (0.01, 0.05, 0.2)
# Both flows have left their slow start by then.
WARM_UP = 5
TCP_SENDER = f"""import socket
stream = socket.socket()
stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"cubic")
stream.connect(("{SERVER}", 5000))
while True: stream.sendall(bytes(65536))"""
TCP_RECEIVER = """import socket, sys
server = socket.create_server(("", 5000))
print(file=sys.stderr, flush=True)
stream, _ = server.accept()
while True: sys.stdout.buffer.write(stream.recv(65536))"""

Process = asyncio.subprocess.Process


async def start_ready(machine: Machine, *words: str) -> Process:
    """Starts a server, and waits for its first line on stderr."""
    process = await spawn(machine.stack, *machine.enter(), *words)
    assert process.stderr and await process.stderr.readline(), words
    return process


async def start_sshd(machine: Machine) -> list[str]:
    """Returns an ssh command that can log in to it, once it is given a host."""
    folder = Path(machine.stack.enter_context(tempfile.TemporaryDirectory()))
    key = str(folder / "key")
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    os.makedirs("/run/sshd", exist_ok=True)
    settings = [f"-oAuthorizedKeysFile={key}.pub", "-oStrictModes=no", "-oPidFile=none"]
    await start_ready(machine, "/usr/sbin/sshd", "-De", "-f", "/dev/null", "-h", key, *settings)
    trust = [f"-oUserKnownHostsFile={folder}/hosts", "-oStrictHostKeyChecking=accept-new"]
    return ["ssh", "-F", "none", "-i", key, "-oBatchMode=yes", "-oLogLevel=error", *trust]


async def offer_sshd(machine: Machine) -> tuple[Process, str]:
    """A pipe in front of the machine's sshd, and the option that takes ssh through it."""
    t3 = t3run.binary()
    pipe = await start_ready(machine, t3, "pipe", "--listen", "--to", "127.0.0.1:22")
    return pipe, f"-oProxyCommand={shlex.quote(t3)} pipe --peer %h"


async def echo_times(loss: int, through_pipe: bool, keys: int) -> list[float]:
    async with Network() as network:
        client, server = await slow_path.join(network, delay=0.05)
        command = await start_sshd(server)
        if through_pipe:
            command.append((await offer_sshd(server))[1])
        remote = "stty raw -echo; echo ready; exec cat"
        ssh = await spawn(network, *client.enter(), *command, "-tt", SERVER, remote)
        keyboard, screen = ssh.stdin, ssh.stdout
        assert keyboard and screen
        await screen.readuntil(b"ready\n")
        for machine in (client, server):
            await machine.filter("input", f"iifname wan numgen random mod 100 lt {loss} drop")
        typed: list[float] = []
        echoed: list[float] = []

        async def watch() -> None:
            while len(echoed) < keys:
                assert await screen.readexactly(1) == b"k"
                echoed.append(time.monotonic())

        watching, gaps = asyncio.create_task(watch()), random.Random(1)
        for _ in range(keys):
            await asyncio.sleep(gaps.uniform(0.5, 1.5) * KEY_GAP)
            typed.append(time.monotonic())
            keyboard.write(b"k")
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(watching, LAST_ECHO)
        echoed += [time.monotonic()] * (keys - len(echoed))
        return sorted(end - start for start, end in zip(typed, echoed, strict=True))


async def echo(keys: int) -> None:
    cases = [(loss, through_pipe) for loss in LOSSES for through_pipe in (True, False)]
    results = await asyncio.gather(*(echo_times(*case, keys) for case in cases))
    print(f"A key's echo in ms, of {keys} keys\nloss  way       median     p99")
    for (loss, through_pipe), times in zip(cases, results, strict=True):
        median, tail = (1000 * times[(keys - 1) * rank // 100] for rank in (50, 99))
        print(f"{loss:3}%  {'t3 pipe' if through_pipe else 'TCP':8}{median:8.0f}{tail:8.0f}")


async def bytes_received(receiver: Process, seconds: float) -> int:
    assert receiver.stdout
    count, start = 0, time.monotonic() + WARM_UP
    while time.monotonic() < start + seconds:
        piece = await receiver.stdout.read(1 << 16)
        assert piece, "a receiver has stopped"
        count += len(piece) if time.monotonic() > start else 0
    return count


async def share_of(queue: float, seconds: float) -> str:
    async with Network() as network:
        client, server = await slow_path.join(network, delay=0.02, rate=10e6, queue=queue)
        receivers = [
            await start_ready(server, t3run.binary(), "pipe", "--listen"),
            await start_ready(server, sys.executable, "-c", TCP_RECEIVER),
        ]
        sender = f'exec "$0" pipe --peer {SERVER} </dev/zero'
        await spawn(network, *client.enter(), "sh", "-c", sender, t3run.binary())
        await spawn(network, *client.enter(), sys.executable, "-c", TCP_SENDER)
        ours, theirs = await asyncio.gather(*(bytes_received(it, seconds) for it in receivers))
        for receiver in receivers:
            receiver.kill()
            await receiver.communicate()
        total = (ours + theirs) * 8 / seconds / 1e6
        part = ours / (ours + theirs)
        return f"queue of {queue * 1000:3.0f} ms: t3 has {part:.0%} of {total:.1f} Mbit/s"


async def share(seconds: float) -> None:
    print("\n".join(await asyncio.gather(*(share_of(queue, seconds) for queue in QUEUES))))


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("what", choices=["echo", "share"])
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    t3run.binary()
    keys = round(options.seconds / KEY_GAP)
    asyncio.run(echo(keys) if options.what == "echo" else share(options.seconds))


if __name__ == "__main__":
    main()
