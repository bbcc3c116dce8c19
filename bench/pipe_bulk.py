#!/usr/bin/env python3
"""Measures bulk through t3 pipe beside its rivals, in network namespaces. It needs root.

paths:  the rate on long and lossy paths, beside the kernel's TCP with BBR.
cpu:    the rate, CPU time and memory for a file on a LAN, beside quinn and plain TCP.
share:  the share that the pipe takes beside CUBIC, and the share that BBR takes.
narrow: the waste behind a tiny queue, the input that is read ahead, and the time to resume.
"""

import argparse
import asyncio
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.extend(str(Path(__file__).resolve().parents[1] / it) for it in ("scripts", "bench/rigs"))
import slow_path
import t3run
from namespaces import Machine, Network
from slow_path import SlowPath

CLIENT, SERVER = slow_path.ADDRESSES
PATHS = [
    SlowPath(0.05, 500e6, 0.05),
    SlowPath(0.05, 500e6, 0.05, 0.01),
    SlowPath(0.15, 100e6, 0.1, 0.01),
    SlowPath(0.05, 100e6, 0.05, 0.05),
    SlowPath(0.05, 20e6, 0.05, 0.2),
    SlowPath(0.01, 300e6, 0.01, 0.002),
    SlowPath(0.3, 30e6, 0.3, 0.02),
    SlowPath(0.001, 100e6, 0.02, 0.1),
]
SHARED_PATHS = [
    *(SlowPath(0.02, 10e6, queue) for queue in (0.01, 0.05, 0.2)),
    SlowPath(0.05, 10e6, 0.05, discipline="policer"),
    SlowPath(0.05, 10e6, 1, discipline="codel"),
]
# Both flows have left their slow start by then.
WARM_UP = 5
TCP_SENDER = f"""import os, socket, sys
stream = socket.socket()
stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, sys.argv[2].encode())
stream.connect(("{SERVER}", int(sys.argv[1])))
buffer = memoryview(bytearray(1 << 18))
while length := os.readv(0, [buffer]): stream.sendall(buffer[:length])"""
TCP_RECEIVER = """import os, socket, sys
server = socket.create_server(("", int(sys.argv[1])))
print(file=sys.stderr, flush=True)
stream, buffer = server.accept()[0], memoryview(bytearray(1 << 18))
while length := stream.recv_into(buffer): os.write(1, buffer[:length])"""

Process = subprocess.Popen[bytes]


def start(machine: Machine, source: str, *words: str) -> Process:
    """Its input is the file `source`, and its output is thrown away."""
    with open(source, "rb") as stdin, open(os.devnull, "wb") as stdout:
        command = [*machine.enter(), *words]
        process = subprocess.Popen(command, stdin=stdin, stdout=stdout, stderr=subprocess.PIPE)
    machine.stack.callback(process.wait)
    machine.stack.callback(process.kill)
    return process


def serve(machine: Machine, *words: str) -> tuple[Process, str]:
    """Starts a receiver. Returns it, and the last word of its first line."""
    process = start(machine, os.devnull, *words)
    assert process.stderr
    return process, process.stderr.readline().decode().rpartition(" ")[2].strip()


def flow(kind: str, client: Machine, server: Machine, source: str, port: int) -> list[Process]:
    """Starts a transfer. Returns its receiver, its sender and any process in between."""
    pipe = [t3run.binary(), "pipe", "--secret", "tea"]
    call = [*pipe, "--peer", f"{SERVER}:{port}"]
    tcp_receiver = [sys.executable, "-c", TCP_RECEIVER, str(port)]
    if kind == "t3 pipe":
        receiver, _ = serve(server, *pipe, "--listen", "--port", str(port))
        return [receiver, start(client, source, *call)]
    if kind == "t3 pipe, by code":
        receiver, code = serve(server, *pipe)
        return [receiver, start(client, source, *pipe, code)]
    if kind == "t3 pipe --to":
        receiver, _ = serve(server, *tcp_receiver)
        forwarding = ["--listen", "--port", str(port), "--once", "--to", f"127.0.0.1:{port}"]
        service, _ = serve(server, *pipe, *forwarding)
        return [receiver, start(client, source, *call), service]
    if kind == "quinn":
        folder = client.stack.enter_context(tempfile.TemporaryDirectory())
        where = [f"{SERVER}:{port}", f"{folder}/certificate"]
        receiver, _ = serve(server, quinn(), "--quinn-receive", *where)
        return [receiver, start(client, source, quinn(), "--quinn-send", *where)]
    receiver, _ = serve(server, *tcp_receiver)
    return [receiver, start(client, source, sys.executable, "-c", TCP_SENDER, str(port), kind)]


def quinn() -> str:
    """The benchmark `sockets`, which can stand for either end of a pipe."""
    if "T3_SOCKETS" not in os.environ:
        command = ["cargo", "bench", "--no-run", "--bench", "sockets", "--message-format=json"]
        lines = subprocess.check_output(command, cwd=Path(__file__).parent).splitlines()
        built = (json.loads(line).get("executable") or "" for line in lines)
        os.environ["T3_SOCKETS"] = next(path for path in built if "sockets" in Path(path).name)
    return os.environ["T3_SOCKETS"]


def io_count(process: Process, field: str = "wchar") -> int:
    """The bytes that it has written, or read. Sockets' own calls are not counted."""
    return int(re.findall(rf"{field}: (\d+)", Path(f"/proc/{process.pid}/io").read_text())[0])


async def rate(kind: str, path: SlowPath, seconds: float) -> float:
    async with Network() as network:
        receiver, *_ = flow(kind, *await slow_path.join(network, path), "/dev/zero", 5000)
        await asyncio.sleep(seconds)
        return io_count(receiver) * 8 / seconds / 1e6


async def paths(options: argparse.Namespace) -> None:
    print(f"Mbit/s over the first 8 s: the median of {options.runs} runs, and their range\n")
    print("| round trip, rate, queue, loss | `t3 pipe` | BBR |\n|---|--:|--:|")
    for path in (it for it in PATHS if options.only in str(it)):
        runs = [[await rate(it, path, 8) for it in ("t3 pipe", "bbr")] for _ in range(options.runs)]
        columns = zip(*runs, strict=True)
        cells = (f"{statistics.median(it):.1f} ({min(it):.0f} to {max(it):.0f})" for it in columns)
        print(f"| {path} | {' | '.join(cells)} |", flush=True)


async def peak_memory(processes: list[Process]) -> float:
    """In MB. The figure from wait4 would include this script's own memory, from before the exec."""
    peak = 0
    while True:
        await asyncio.sleep(0.05)
        try:
            texts = [Path(f"/proc/{process.pid}/status").read_text() for process in processes]
        except OSError:
            return peak / 1000
        peak = max([peak, *map(int, re.findall(r"VmHWM:\s*(\d+)", "".join(texts)))])


async def cost(kind: str, file: str) -> tuple[float, float, float]:
    """MB a second, CPU seconds for 1 GB, and the largest process's peak in MB."""
    async with Network() as network:
        client, server = await network.lan(f"{CLIENT}/24", f"{SERVER}/24")
        processes = flow(kind, client, server, file, 5000)
        started = time.monotonic()
        # The TCP server behind --to is not the pipe's cost.
        counted = processes[1:] if kind.endswith("--to") else processes
        peak = asyncio.create_task(peak_memory(counted))
        endings = [await asyncio.to_thread(os.wait4, process.pid, 0) for process in counted]
        took, size = time.monotonic() - started, os.path.getsize(file)
        assert all(status == 0 for _, status, _ in endings), kind
        cpu = sum(usage.ru_utime + usage.ru_stime for *_, usage in endings)
        return size / 1e6 / took, cpu / size * 1e9, await peak


async def cpu(options: argparse.Namespace) -> None:
    kinds = ["t3 pipe", "t3 pipe, by code", "t3 pipe --to", "quinn", "cubic"]
    kinds = [kind for kind in kinds if re.search(options.only, kind)]
    with tempfile.NamedTemporaryFile() as file:
        file.truncate(options.megabytes * 1_000_000)
        # Otherwise the first to read the file would pay for putting it in the cache.
        subprocess.run(["cat", file.name], stdout=subprocess.DEVNULL, check=True)
        runs = [[await cost(kind, file.name) for kind in kinds] for _ in range(options.runs)]
    print(f"{options.megabytes} MB from a file: the median of {options.runs} runs\n")
    print("| | MB a second | CPU seconds for 1 GB | peak MB |\n|---|--:|--:|--:|")
    for kind, figures in zip(kinds, zip(*runs, strict=True), strict=True):
        speed, seconds, peak = map(statistics.median, zip(*figures, strict=True))
        name = "plain TCP" if kind == "cubic" else kind
        print(f"| {name} | {speed:.0f} | {seconds:.2f} | {peak:.0f} |")


async def share_of(kind: str, path: SlowPath, seconds: float) -> str:
    async with Network() as network:
        machines = await slow_path.join(network, path)
        flows = [flow(it, *machines, "/dev/zero", 5000 + i) for i, it in enumerate((kind, "cubic"))]
        await asyncio.sleep(WARM_UP)
        before = [io_count(processes[0]) for processes in flows]
        await asyncio.sleep(seconds)
        ours, theirs = (io_count(it[0]) - old for it, old in zip(flows, before, strict=True))
        return f"{ours / (ours + theirs):.0%} of {(ours + theirs) * 8 / seconds / 1e6:.1f}"


async def share(options: argparse.Namespace) -> None:
    print("The share beside one CUBIC flow over 40 s, of so many Mbit/s\n")
    print("| round trip, rate, queue, loss | `t3 pipe` | BBR |\n|---|--:|--:|")
    for path in (it for it in SHARED_PATHS if options.only in str(it)):
        cells = await asyncio.gather(*(share_of(it, path, 40) for it in ("t3 pipe", "bbr")))
        print(f"| {path} | {' | '.join(cells)} |", flush=True)


async def waste(packets: int) -> str:
    async with Network() as network:
        path = SlowPath(0.0005, 2e6, (packets - 0.5) * 1500 * 8 / 2e6)
        client, server = await slow_path.join(network, path)
        receiver, _ = flow("t3 pipe", client, server, "/dev/zero", 5000)
        await asyncio.sleep(20)
        delivered = io_count(receiver)
        sent = json.loads(await client.run("ip -json -stats link show wan"))[0]["stats64"]["tx"]
        figures = f"{sent['bytes'] / delivered:.2f} bytes for each, at {delivered * 8 / 20e6:.2f}"
        return f"2 Mbit/s with a queue of {packets}: sends {figures} Mbit/s"


async def read_ahead_and_resume() -> str:
    async with Network() as network:
        machines = await slow_path.join(network, SlowPath(0.05, 2e6, 0.05))
        receiver, sender = flow("t3 pipe", *machines, "/dev/zero", 5000)
        await asyncio.sleep(2)
        ahead = []
        for _ in range(100):
            await asyncio.sleep(0.05)
            ahead.append((io_count(sender, "rchar") - io_count(receiver)) * 8 / 2e6)
        sender.send_signal(signal.SIGSTOP)
        await asyncio.sleep(10)
        before, started = io_count(receiver), time.monotonic()
        sender.send_signal(signal.SIGCONT)
        # That is two round trips' worth.
        while io_count(receiver) < before + 50_000:
            await asyncio.sleep(0.01)
        took = time.monotonic() - started
        return f"At 2 Mbit/s it reads {max(ahead):.2f} s ahead at most, and resumes in {took:.2f} s"


async def narrow(_: argparse.Namespace) -> None:
    print("\n".join(await asyncio.gather(waste(1), waste(2), read_ahead_and_resume())))


def cap_socket_buffers(limit: int, folder: str) -> None:
    """This holds for every process that is started from now on."""
    source, library = Path(__file__).parent / "rigs/small_buffers.c", f"{folder}/small_buffers.so"
    compile_it = ["cc", "-shared", "-fPIC", f"-DBUFFER_LIMIT={limit}", "-o", library, str(source)]
    subprocess.run(compile_it, check=True)
    os.environ["LD_PRELOAD"] = library


def main() -> None:
    modes = {mode.__name__: mode for mode in (paths, cpu, share, narrow)}
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("what", choices=modes)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", default="", help="only the rows with these words")
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--buffer", type=int, help="cap every socket's buffers at so many bytes")
    options = parser.parse_args()
    t3run.binary()
    with tempfile.TemporaryDirectory() as folder:
        if options.buffer:
            cap_socket_buffers(options.buffer, folder)
        asyncio.run(modes[options.what](options))


if __name__ == "__main__":
    main()
