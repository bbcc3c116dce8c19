#!/usr/bin/env python3
"""Measures ssh through t3 pipe beside plain ssh, in network namespaces. It needs root.

loss:   a key's echo over a round trip of 100 ms, with loss both ways and nothing else to do.
beside: a key's echo while an scp fills the path.
idle:   the service's memory with 1,000 idle callers.
"""

import argparse
import asyncio
import contextlib
import random
import re
import resource
import sys
import time
from pathlib import Path

sys.path.extend(str(Path(__file__).resolve().parents[1] / it) for it in ("scripts", "bench/rigs"))
import slow_path
import t3run
from namespaces import Network, spawn
from slow_path import SlowPath
from ssh import Process, Sshd, log_in, start_ready

CLIENT, SERVER = slow_path.ADDRESSES
# A fast typist's mean gap, in seconds.
KEY_GAP = 0.1
# How long to wait for the last echoes. One that has not come by then counts with that wait.
LAST_ECHO = 30
# By then an scp has filled every queue that it is going to fill.
WARM_UP = 8
CALLERS = 1000
# It takes a byte from each connection and sends it back, and then keeps the connection.
ECHO_SERVER = """import socket, sys
server, kept = socket.create_server(("127.0.0.1", 5000), backlog=2000), []
print(file=sys.stderr, flush=True)
while True:
    kept.append(server.accept()[0])
    kept[-1].send(kept[-1].recv(1))"""
IDLE_CLIENTS = f"""import socket, sys
kept = []
for _ in range({CALLERS}):
    kept.append(socket.create_connection(("127.0.0.1", 5001)))
    kept[-1].send(b"k")
    assert kept[-1].recv(1) == b"k"
print(file=sys.stderr, flush=True)
input()"""


async def type_keys(ssh: Process, keys: int) -> str:
    """The median and the 99th percentile of a key's echo, in ms."""
    keyboard, screen = ssh.stdin, ssh.stdout
    assert keyboard and screen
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
    times = sorted(end - start for start, end in zip(typed, echoed, strict=True))
    return " / ".join(f"{1000 * times[(keys - 1) * rank // 100]:.0f}" for rank in (50, 99))


async def echo(path: SlowPath, transfer: str | None, through_pipe: bool, keys: int) -> str:
    async with Network() as network:
        # The loss begins after the login, which plain ssh might otherwise never finish.
        client, server = await slow_path.join(network, SlowPath(path.delay, path.rate, path.queue))
        sshd = await Sshd.start(server)
        options = (await sshd.offer())[1] if through_pipe else sshd.options
        if transfer and "same" in transfer:
            options = [*options, "-oControlMaster=auto", f"-oControlPath={sshd.folder}/master"]
        ssh = await log_in(client, options, SERVER)
        if transfer:
            large = sshd.folder / "large"
            with large.open("wb") as file:
                file.truncate(1 << 30)
            files = [f"{SERVER}:{large}", "/dev/null"]
            if "up" in transfer:
                files = [str(large), f"{SERVER}:{sshd.folder}/copy"]
            await spawn(network, *client.enter(), "scp", *options, *files)
            await asyncio.sleep(WARM_UP)
        for machine in (client, server):
            rule = f"iifname wan numgen random mod 100 lt {round(path.loss * 100)} drop"
            await machine.filter("input", rule)
        return await type_keys(ssh, keys)


async def compare(cases: list[tuple[SlowPath, str | None]], keys: int) -> None:
    print(f"A key's echo in ms, of {keys} keys: the median / the 99th percentile\n")
    print("| round trip, rate, queue, loss | scp | through `t3 pipe` | plain ssh |")
    print("|---|---|--:|--:|")
    for path, transfer in cases:
        pair = await asyncio.gather(*(echo(path, transfer, it, keys) for it in (True, False)))
        print(f"| {path} | {transfer or 'none'} | {pair[0]} | {pair[1]} |", flush=True)


async def idle() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    async with Network() as network:
        machine = await network.machine()
        pipe = [t3run.binary(), "pipe", "--secret", "tea"]
        await start_ready(machine, sys.executable, "-c", ECHO_SERVER)
        service = await start_ready(machine, *pipe, "--listen", "--to", "127.0.0.1:5000")
        near = await start_ready(machine, *pipe, "--peer", "127.0.0.1", "--from", "5001")
        assert service.stderr and near.stderr
        logs = [asyncio.create_task(it.read()) for it in (service.stderr, near.stderr)]
        started = time.monotonic()
        await start_ready(machine, sys.executable, "-c", IDLE_CLIENTS)
        print(f"{CALLERS} callers connected in turn, in {time.monotonic() - started:.1f} s")

        def ticks() -> int:
            return sum(map(int, Path(f"/proc/{service.pid}/stat").read_text().split()[13:15]))

        before = ticks()
        await asyncio.sleep(10)
        status = Path(f"/proc/{service.pid}/status").read_text()
        peak = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1000
        print(f"The service's peak is {peak:.0f} MB. It idles at {(ticks() - before) / 10}% CPU")
        for log in logs:
            log.cancel()


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("what", choices=["loss", "beside", "idle"])
    parser.add_argument("--seconds", type=float, default=30)
    options = parser.parse_args()
    t3run.binary()
    lossy, narrow = SlowPath(0.05, 10e6, 0.05, 0.1), SlowPath(0.05, 2e6, 0.05)
    cases: dict[str, list[tuple[SlowPath, str | None]]] = {
        "loss": [(SlowPath(0.05, loss=loss), None) for loss in (0, 0.02, 0.1, 0.3)],
        "beside": [
            (lossy, "up, in a login of its own"),
            (narrow, "up, in the same login"),
            (narrow, "down, in the same login"),
        ],
    }
    keys = round(options.seconds / KEY_GAP)
    asyncio.run(idle() if options.what == "idle" else compare(cases[options.what], keys))


if __name__ == "__main__":
    main()
