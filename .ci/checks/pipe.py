#!/usr/bin/env python3
"""Checks t3 pipe in network namespaces: ssh, a slow reader, two homes, and a transfer that moves.

Usage: pipe.py [SECONDS], where SECONDS is how long one ssh client is stopped for.

It needs OpenSSH, git, and what model_internet.py needs. T3 names the binary; otherwise it is built.
"""

import asyncio
import hashlib
import os
import random
import re
import shlex
import signal
import sys
from pathlib import Path

sys.path.extend(str(Path(__file__).resolve().parents[2] / it) for it in ("scripts", "bench/rigs"))

import model_internet
import t3run
from namespaces import Machine, Network, spawn
from ssh import Process, Sshd, log_in, start_ready

MEGABYTES = 200
# A link holds at most 32 MiB for each direction.
MOST_MEMORY_KB = 50_000
STOPPED_FOR = float(sys.argv[1]) if sys.argv[1:] else 5
SERVER, CLIENT, MOVED = "192.0.2.1", "192.0.2.2", "192.0.2.3"


async def feed(process: Process, seed: int) -> str:
    assert process.stdin
    generator, digest = random.Random(seed), hashlib.sha256()
    for _ in range(MEGABYTES):
        piece = generator.randbytes(1_000_000)
        digest.update(piece)
        process.stdin.write(piece)
        try:
            await process.stdin.drain()
        except ConnectionError:
            # The pipe has failed. Its own words say more than this error.
            break
    process.stdin.close()
    return digest.hexdigest()


async def read(process: Process, mover: Machine | None) -> str:
    """Halfway through, the `mover` changes its address."""
    assert process.stdout
    count, digest = 0, hashlib.sha256()
    while piece := await process.stdout.read(1 << 16):
        digest.update(piece)
        count += len(piece)
        if mover and count > MEGABYTES * 500_000:
            await mover.run(f"ip -4 address flush dev eth0; ip address add {MOVED}/24 dev eth0")
            mover = None
    return digest.hexdigest()


async def transfer(network: Network, by_code: bool) -> None:
    server, client = await network.lan(f"{SERVER}/24", f"{CLIENT}/24")
    # The fault flag loses single datagrams. A firewall's rule would lose whole batches.
    pipe = [t3run.binary(), "pipe", "--secret", "tea", "--loss", "5%", "--seed", "1"]
    first = await spawn(network, *server.enter(), *pipe, *([] if by_code else ["--listen"]))
    assert first.stderr
    last_word = (await first.stderr.readline()).split()[-1].decode()
    way = [last_word] if by_code else ["--peer", last_word]
    second = await spawn(network, *client.enter(), *pipe, *way)
    sent_there, sent_back, came_back, came_there = await asyncio.gather(
        feed(first, 1), feed(second, 2), read(first, None), read(second, client)
    )
    notes = [(await process.communicate())[1].decode() for process in (first, second)]
    assert (first.returncode, second.returncode) == (0, 0), notes
    assert (sent_there, sent_back) == (came_there, came_back)
    assert by_code or f"is now at {MOVED}" in notes[0], notes


async def a_transfer_by_address_survives_loss_and_a_move(network: Network) -> None:
    await transfer(network, by_code=False)


async def a_transfer_by_code_survives_loss_and_a_move(network: Network) -> None:
    await transfer(network, by_code=True)


async def a_reader_that_stalls_costs_little_memory(network: Network) -> None:
    machine = await network.machine()
    receiver = await start_ready(machine, t3run.binary(), "pipe", "--open", "--listen")
    script = 'exec "$0" pipe --open --peer 127.0.0.1 </dev/zero'
    sender = await spawn(network, *machine.enter(), "sh", "-c", script, t3run.binary())
    assert receiver.stdout
    await receiver.stdout.readexactly(20_000_000)
    await asyncio.sleep(3)
    for process in (sender, receiver):
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        assert int(peak[0]) < MOST_MEMORY_KB, peak
    await receiver.stdout.readexactly(20_000_000)
    receiver.kill()
    await receiver.communicate()


async def ssh_logs_in_where_only_udp_passes(network: Network) -> None:
    server, client = await network.lan(f"{SERVER}/24", f"{CLIENT}/24")
    await server.filter("input", "iifname eth0 meta l4proto tcp drop")
    await server.lose(10)
    service, options = await (await Sshd.start(server)).offer("--once")
    ssh = await spawn(network, *client.enter(), "ssh", *options, SERVER, "wc -c; exit 7")
    output = await ssh.communicate(bytes(1_000_000))
    assert (output, ssh.returncode) == ((b"1000000\n", b""), 7), output
    assert await service.wait() == 0, await service.communicate()


async def assert_echoes(ssh: Process, keys: bytes) -> None:
    assert ssh.stdin and ssh.stdout
    ssh.stdin.write(keys)
    assert await ssh.stdout.readexactly(len(keys)) == keys


async def ten_logins_and_two_transfers_share_a_port_and_one_sleeps_and_moves(
    network: Network,
) -> None:
    server, client, laptop = await network.lan(f"{SERVER}/24", f"{CLIENT}/24", "192.0.2.4/24")
    await server.filter("input", "iifname eth0 meta l4proto tcp drop")
    for machine in (server, client, laptop):
        await machine.lose(10)
    sshd = await Sshd.start(server)
    service, options = await sshd.offer()
    logins = await asyncio.gather(*(log_in(it, options, SERVER) for it in [laptop, *[client] * 9]))
    (sshd.folder / "file").write_bytes(random.Random(1).randbytes(20_000_000))
    quoted = shlex.join(options)
    copy = f"cd {sshd.folder}; scp {quoted} file {SERVER}:$PWD/copy; cmp file copy"
    push = f"""cd {sshd.folder}; export HOME=$PWD GIT_SSH_COMMAND={shlex.quote("ssh " + quoted)}
        git init -q --bare origin; git init -q work; cd work; cp ../file .; git add file
        git -c user.name=t3 -c user.email=t3@example.org commit -qm file
        git push -q {SERVER}:{sshd.folder}/origin HEAD:refs/heads/pushed
        git -C ../origin show pushed:file | cmp - file"""
    transfers = asyncio.gather(client.run(copy), client.run(push))
    while not transfers.done():
        await asyncio.gather(*(assert_echoes(ssh, b"typing") for ssh in logins))
    await transfers

    sleeper = logins[0]
    children = Path(f"/proc/{sleeper.pid}/task/{sleeper.pid}/children").read_text().split()
    for pid in [sleeper.pid, *map(int, children)]:
        os.kill(pid, signal.SIGSTOP)
    await laptop.run("ip -4 address flush dev eth0")
    await asyncio.sleep(STOPPED_FOR)
    await laptop.run(f"ip address add {MOVED}/24 dev eth0")
    for pid in [sleeper.pid, *map(int, children)]:
        os.kill(pid, signal.SIGCONT)
    await asyncio.gather(*(assert_echoes(ssh, b"still typing") for ssh in logins))
    service.terminate()
    log = (await service.communicate())[1].decode()
    assert log.count("connected to the server") == 12 and f"is now at {MOVED}" in log, log


async def a_small_mtu_draws_no_warning(network: Network) -> None:
    server, client = await network.lan(f"{SERVER}/24", f"{CLIENT}/24")
    await client.run("ip link set eth0 mtu 1200")
    pipe = [t3run.binary(), "pipe", "--secret", "tea"]
    receiver = await start_ready(server, *pipe, "--listen")
    sender = await spawn(network, *client.enter(), *pipe, "--peer", SERVER)
    data = random.Random(1).randbytes(5_000_000)
    outputs = await asyncio.gather(receiver.communicate(b""), sender.communicate(data))
    assert [output for output, _ in outputs] == [data, b""]
    # A busy machine may stop either side for long enough that the other remarks on it.
    remarks = {b"The other side does not answer. Still trying.", b"The other side answers again."}
    lines = {line for _, notes in outputs for line in notes.splitlines()}
    assert lines <= remarks, lines


async def two_homes_meet_through_the_dht_or_a_server(network: Network) -> None:
    internet = await model_internet.Internet.build(network)
    await (await internet.host.t3("serve --meet 4100")).next("listening")
    for router, flags, path in (
        ("keeps ports", f"--internet {model_internet.dht()}", b"direct"),
        ("randomises ports", f"--via {model_internet.SERVER}", b"relay"),
    ):
        here, there = [(await internet.home(network, router)).machine for _ in range(2)]
        maker = await spawn(network, *here.enter(), t3run.binary(), "pipe", *flags.split())
        assert maker.stderr
        command = (await maker.stderr.readline()).decode().partition("types: t3 ")[2]
        joiner = await spawn(network, *there.enter(), t3run.binary(), *command.split())
        data = random.Random(1).randbytes(300_000)
        _, (output, notes) = await asyncio.gather(maker.communicate(data), joiner.communicate(b""))
        assert (maker.returncode, joiner.returncode) == (0, 0) and path in notes, notes
        assert output == data


async def main() -> None:
    for check in (
        ssh_logs_in_where_only_udp_passes,
        ten_logins_and_two_transfers_share_a_port_and_one_sleeps_and_moves,
        a_small_mtu_draws_no_warning,
        a_reader_that_stalls_costs_little_memory,
        two_homes_meet_through_the_dht_or_a_server,
        a_transfer_by_address_survives_loss_and_a_move,
        a_transfer_by_code_survives_loss_and_a_move,
    ):
        async with Network() as network:
            await asyncio.wait_for(check(network), 300 + STOPPED_FOR)
        print("ok:", check.__name__.replace("_", " "), flush=True)


if __name__ == "__main__":
    if os.geteuid() != 0:
        print("skipped: making network namespaces needs root")
    else:
        asyncio.run(main())
