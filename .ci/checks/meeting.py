#!/usr/bin/env python3
"""Plays `t3 meet` on real networks, each made of namespaces. The cases run side by side.

Usage: meeting.py [WORDS], to run only the cases with WORDS in their names. T3 names the binary.
It needs root, iproute2, nftables, tcpdump, dbus and Avahi.
"""

import asyncio
import functools
import itertools
import os
import shutil
import struct
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

sys.path.extend(str(Path(__file__).resolve().parents[2] / it) for it in ("scripts", "bench/rigs"))
from namespaces import SERVER, Machine, Network, spawn
from t3run import Player, binary

CODE = "4711-plum-river-oak"
VIA = f"--via {SERVER}"
PATIENCE = 90
AT_ONCE = 12
ROUTERS = ["keeps ports", "randomises ports", "has no firewall"]
Case = Callable[[Network], Awaitable[None]]
LANS = {
    "one LAN": ("10.0.0.2/24", "10.0.0.3/24"),
    "IPv6": ("2001:db8::2/64", "2001:db8::3/64"),
    "link-local IPv6": ("", ""),
}


async def meet(a: Machine, b: Machine, flags: str) -> list[Player]:
    """The second player types the command that the first one printed."""
    first = await a.t3(f"meet {flags}")
    command = (await first.next("code"))["command"].removeprefix("t3 ")
    return [first, await b.t3(f"{command} {flags.replace(VIA, '')}")]


async def agree(players: list[Player]) -> None:
    statuses = [await player.finish() for player in players]
    assert statuses == [0, 0], [player.last("end") for player in players]
    assert {player.last("start")["mark"] for player in players} == {"x", "o"}
    a, b = (player.last("end") for player in players)
    assert a["moves"] == b["moves"] and len(a["moves"]) >= 5
    assert {a["result"], b["result"]} in ({"draw"}, {"win", "loss"})


async def begin(players: list[Player]) -> list[Player]:
    """Plays two moves, and returns x and o."""
    marks = [(await player.next("start"))["mark"] for player in players]
    if marks[0] == "o":
        players = players[::-1]
    for mover, square in zip(players, ["A1", "B1"], strict=True):
        mover.type(square)
        for player in players:
            await player.next("move")
    return players


async def end(x: Player, o: Player) -> None:
    x.type("A2 A3")
    o.type("B2")
    await agree([x, o])


async def until_path(players: list[Player], kind: str) -> None:
    for player in players:
        while player.last("path").get("kind") != kind:
            await player.next("path")


async def until_said(player: Player, words: str) -> str:
    while words not in (said := os.pread(player.stderr.fileno(), 1 << 16, 0).decode()):
        assert player.process.returncode is None, said
        await asyncio.sleep(0.05)
    return said


async def serve(internet: Machine) -> Player:
    server = await internet.t3("serve --meet 4100")
    await server.next("listening")
    return server


async def two_homes(
    network: Network, *kinds: str
) -> tuple[Machine, Player, list[Machine], list[Machine]]:
    internet = await network.switch(f"{SERVER}/24")
    homes = [await network.home(internet, 10 + n, kind) for n, kind in enumerate(kinds)]
    return internet, await serve(internet), [h[0] for h in homes], [h[1] for h in homes]


async def one_machine(network: Network, loss: int) -> None:
    """Three pairs at once, and the second of each is another user."""
    machine = await network.machine()
    await machine.lose(loss)
    folder = network.enter_context(tempfile.TemporaryDirectory())
    os.chmod(folder, 0o755)
    as_nobody = ["setpriv", "--reuid=65534", shutil.copy(binary(), folder)]
    firsts = [await machine.t3("meet --bot=random") for _ in range(3)]
    codes = [(await first.next("code"))["code"] for first in firsts]
    seconds = [await machine.t3(f"meet {code} --bot=random", *as_nobody) for code in codes]
    for pair in zip(firsts, seconds, strict=True):
        await agree(list(pair))


async def one_lan(network: Network, addresses: tuple[str, str], loss: int) -> None:
    a, b = await network.lan(*addresses)
    await asyncio.gather(a.lose(loss), b.lose(loss))
    await agree(await meet(a, b, "--bot=random"))


async def homes(network: Network, kinds: tuple[str, ...], loss: int) -> None:
    """With one port as well as one private address, so each side is told to call itself."""
    internet, _, (a, b), _ = await two_homes(network, *kinds)
    await asyncio.gather(a.lose(loss), b.lose(loss), internet.lose(loss))
    await agree(await meet(a, b, f"{VIA} --port 5000 --bot=random"))


async def a_direct_game_outlives_the_server(network: Network) -> None:
    _, server, (a, b), _ = await two_homes(network, "keeps ports", "keeps ports")
    players = await begin(await meet(a, b, VIA))
    await until_path(players, "direct")
    server.process.kill()
    await server.finish()
    await end(*players)


async def a_pipe_is_told_of_the_relays_limit(network: Network) -> None:
    """At both ends, and only if it sends enough to be limited."""
    _, _, machines, _ = await two_homes(network, "randomises ports", "randomises ports")
    command = [binary(), "pipe", CODE, *VIA.split()]
    for size, notes in [(20_000, 0), (250_000, 1)]:
        a, b = [await spawn(network, *machine.enter_as_user(), *command) for machine in machines]
        sender, receiver = await asyncio.gather(a.communicate(bytes(size)), b.communicate(b""))
        assert (a.returncode, b.returncode, receiver[0]) == (0, 0, bytes(size))
        for _, said in (sender, receiver):
            assert said.count(b"limiting the rate to 32 kB/s") == notes, said


async def a_direct_path_dies_and_comes_back(network: Network) -> None:
    _, _, (a, b), _ = await two_homes(network, "keeps ports", "keeps ports")
    players = await begin(await meet(a, b, VIA))
    await until_path(players, "direct")
    await a.filter("input", f"meta l4proto udp ip saddr != {SERVER} drop")
    await until_path(players, "relayed")
    await a.run("nft delete table inet extra")
    await until_path(players, "direct")
    await end(*players)


async def a_relayed_game_survives_a_restart_of_the_server(network: Network) -> None:
    internet, server, (a, b), _ = await two_homes(network, "randomises ports", "randomises ports")
    players = await begin(await meet(a, b, VIA))
    server.process.kill()
    await until_said(players[0], "gone silent")
    await serve(internet)
    await end(*players)
    assert [player.last("path")["kind"] for player in players] == ["relayed"] * 2


async def ipv6_gets_round_nat(network: Network) -> None:
    _, _, machines, routers = await two_homes(network, "randomises ports", "randomises ports")
    for us, them in [(1, 2), (2, 1)]:
        await routers[us - 1].run(f"""echo 1 >/proc/sys/net/ipv6/conf/all/forwarding
            ip address add 2001:db8::{us}/64 dev wan
            ip address add 2001:db8:{us}::1/64 dev switch
            ip route add 2001:db8:{them}::/64 via 2001:db8::{them}""")
        await machines[us - 1].run(f"""ip address add 2001:db8:{us}::2/64 dev eth0
            ip route add default via 2001:db8:{us}::1""")
    players = await begin(await meet(machines[0], machines[1], VIA))
    await until_path(players, "direct")
    assert players[0].last("path")["peer"].startswith("[2001:db8:")
    await end(*players)


async def both_move_on_a_lan(network: Network) -> None:
    machines = await network.lan(*LANS["one LAN"])
    for machine in machines:
        await machine.run("echo 1 >/proc/sys/net/ipv6/conf/eth0/disable_ipv6")
    players = await begin(await meet(machines[0], machines[1], ""))
    for number, machine in enumerate(machines, 8):
        await machine.run(f"ip address flush eth0; ip address add 10.9.0.{number}/24 dev eth0")
    await end(*players)
    assert all(player.last("path")["peer"].startswith("10.9.0.") for player in players)


async def both_homes_move(network: Network) -> None:
    _, _, (a, b), routers = await two_homes(network, "keeps ports", "keeps ports")
    players = await begin(await meet(a, b, VIA))
    await until_path(players, "direct")
    for number, router in enumerate(routers, 20):
        await router.run(f"ip -4 address flush wan; ip address add 198.51.100.{number}/24 dev wan")
    await end(*players)


async def a_crashed_player_comes_back_from_another_home(network: Network) -> None:
    _, _, (a, b, c), _ = await two_homes(network, *ROUTERS)
    x, o = await begin(await meet(a, b, VIA))
    o.process.kill()
    o = await c.t3(x.last("code")["command"].removeprefix("t3 "))
    assert (await o.next("start"))["moves"] == ["A1", "B1"]
    await end(x, o)


async def resume_elsewhere(network: Network, machines: list[Machine], flags: str) -> None:
    """The first two machines begin a game and are killed. The other two go on from their files."""
    folder = network.enter_context(tempfile.TemporaryDirectory())
    first = await machines[0].t3(f"meet {flags} --save {folder}/0")
    command = (await first.next("code"))["command"].removeprefix("t3 ")
    for player in await begin([first, await machines[1].t3(f"{command} --save {folder}/1")]):
        player.process.kill()
        await player.finish()
    players = [await machines[2 + n].t3(f"resume {folder}/{n}") for n in range(2)]
    starts = [await player.next("start") for player in players]
    assert [start["moves"] for start in starts] == [["A1", "B1"]] * 2
    await end(*(players if starts[0]["mark"] == "x" else players[::-1]))


async def a_game_is_resumed_from_other_homes(network: Network) -> None:
    _, _, machines, _ = await two_homes(network, *ROUTERS, "randomises ports")
    await resume_elsewhere(network, machines, VIA)


async def no_capture_holds_the_words(network: Network) -> None:
    _, _, (a, b), _ = await two_homes(network, "randomises ports", "keeps ports")
    async with a.capture("udp") as captured:
        flags = f"meet {CODE} {VIA} --bot --name Wilhelmina"
        await agree([await a.t3(flags), await b.t3(flags)])
    assert b"4711" in captured and b"TM\x01\x07" in captured, "DNS-SD or the relay was missed"
    for secret in [b"plum", b"river", b"-oak", b"Wilhelmina", b"tictactoe"]:
        assert secret not in captured, secret


async def a_loopback_bind_stays_on_the_machine(network: Network) -> None:
    machine, neighbour = await network.lan("10.0.0.2/24 2001:db8::2/64", "10.0.0.3/24")
    await machine.run("ip route add default via 10.0.0.3; ip address add 10.255.0.1/32 dev lo")
    groups = [bytes([224, 0, 0, 251]), b"\xff\x02" + bytes(13) + b"\xfb"]
    # The last round is unbound, to show that the capture would have seen a leak.
    for flags in ["--bind 127.0.0.1", "--bind ::1", ""]:
        async with neighbour.capture("") as captured:
            players = await begin(await meet(machine, machine, flags))
            joined = await machine.run("ip maddress show dev eth0")
            await end(*players)
        leaks = [group in captured for group in groups] + ["224.0.0.251" in joined]
        leaks += ["ff02::fb" in joined, b"_t3" in captured]
        assert leaks == [not flags] * 5 and b"TM\x01" not in captured, (flags, leaks)


async def avahi_lists_a_waiting_player(network: Network) -> None:
    a, b = await network.lan(*LANS["one LAN"])
    port = (await (await a.t3(f"meet {CODE} --timeout 0")).next("listening"))["address"][5:]
    # Avahi starts after the last announcement, so it has to ask.
    await asyncio.sleep(7.5)
    listing = await b.run("""unshare --mount --pid --fork --kill-child timeout 30 sh -ec '
        mount -t tmpfs none /run; mkdir /run/dbus; dbus-daemon --system --fork
        avahi-daemon --daemonize --no-chroot --no-drop-root --no-rlimits
        until avahi-browse --all --resolve --parsable --terminate | grep "^=.*_t3._udp"
        do :; done'""")
    assert ";4711-" in listing and f";10.0.0.2;{port};" in listing, listing


async def blocked_multicast_is_named(network: Network) -> None:
    a, b = await network.lan(*LANS["one LAN"])
    for machine, hook in [(a, "input"), (b, "output")]:
        await machine.filter(hook, "udp dport 5353 drop")
    for player in [await machine.t3("meet") for machine in (a, b)]:
        await until_said(player, "Multicast is blocked")


async def broadcast_stands_in_for_multicast(network: Network) -> None:
    a, b = await network.lan(*LANS["one LAN"])
    for machine in (a, b):
        await machine.filter("input", "ip daddr 224.0.0.0/4 drop; ip6 daddr ff02::fb drop")
    first = await a.t3(f"meet {CODE} --bot")
    await until_said(first, "by broadcast alone")
    await agree([first, await b.t3(f"meet {CODE} --bot")])


async def the_port_that_the_advice_names_is_enough(network: Network) -> None:
    a, b = await network.lan(*LANS["one LAN"])
    await a.filter("input", "meta l4proto udp ct state new drop")
    blocked = await a.t3("meet")
    await until_said(blocked, "Let UDP port 5353 or 4101 through")
    for port in [5353, 4101]:
        await a.run("nft delete table inet extra")
        await a.filter("input", f"udp dport != {port} ct state new drop")
        await agree(await meet(a, b, "--bot"))


async def a_server_with_no_name_stops_nothing(network: Network) -> None:
    a, b = await network.lan(*LANS["one LAN"])
    with_via = ["env", "T3_VIA=nowhere.invalid", binary()]
    first = await a.t3("meet --bot", *with_via)
    await until_said(first, "Going on without the server")
    command = (await first.next("code"))["command"].removeprefix("t3 ")
    await agree([first, await b.t3(f"{command} --bot")])


async def a_silent_server_is_blamed_last(network: Network) -> None:
    _, _, (a, b), routers = await two_homes(network, "keeps ports", "keeps ports")
    await a.filter("output", "udp dport 4100 drop")
    await routers[1].filter("forward", "meta l4proto udp drop")
    for machine, via, words in [
        (a, SERVER, "own firewall blocks outgoing UDP"),
        (a, "2001:db8::1", "no IPv6 route"),
        (b, SERVER, "Either this network blocks UDP"),
    ]:
        said = await until_said(await machine.t3(f"meet --via {via}"), words)
        assert ("t3 serve" in said) == (machine is b), said


async def only_a_true_listing_draws_probes(network: Network) -> None:
    """A response counts only from port 5353, and only for an address on this network."""
    a, _, c = await network.lan("10.0.0.2/24", "10.0.0.3/24", "10.0.0.4/24")
    await a.run("ip route add default via 10.0.0.3")
    await (await a.t3(f"meet {CODE}")).next("code")
    instance = b"\x154711-00c0ffee00c0ffee\x03_t3\x04_udp\x05local\x00"
    host = b"\x01x\x05local\x00"
    for port, listed, draws in [
        (5354, [10, 0, 0, 4], False),
        (5353, [192, 0, 2, 9], False),
        (5353, [10, 0, 0, 4], True),
    ]:
        packet = struct.pack(">6H", 0, 0x8400, 0, 2, 0, 0)
        packet += instance + struct.pack(">HHIH3H", 33, 1, 120, 6 + len(host), 0, 0, 7777) + host
        packet += host + struct.pack(">HHIH", 1, 1, 120, 4) + bytes(listed)
        async with a.capture("udp dst port 7777") as captured:
            await multicast(c, port, packet, wait=0)
            await asyncio.sleep(0.5)
        assert (b"TM\x01" in captured) == draws, (port, listed)


async def a_one_shot_query_is_answered(network: Network) -> None:
    a, b = await network.lan(*LANS["one LAN"])
    await (await a.t3(f"meet {CODE}")).next("code")
    query = struct.pack(">6H", 0x1234, 0, 1, 0, 0, 0) + b"\x03_t3\x04_udp\x05local\x00\0\x0c\0\x01"
    answer = await multicast(b, 0, query, wait=10)
    assert answer[:2] == query[:2] and answer[12:].startswith(query[12:]) and b"4711-" in answer


async def multicast(machine: Machine, port: int, packet: bytes, wait: int) -> bytes:
    """Sends from `port` to the group of multicast DNS, and may wait for an answer."""
    script = f"""import socket; s = socket.socket(type=socket.SOCK_DGRAM); s.bind(("", {port}))
s.sendto(bytes.fromhex("{packet.hex()}"), ("224.0.0.251", 5353)); s.settimeout({wait})
print(s.recv(9000).hex() if {wait} else "")"""
    route = "ip route replace 224.0.0.0/4 dev eth0"
    return bytes.fromhex(await machine.run(f"{route}; '{sys.executable}' -c '{script}'"))


async def a_link_local_hint_works(network: Network) -> None:
    a, b = await network.lan("fe80::7/64", "")
    for flags in ["", "--port 5000", "--bind fe80::7%eth0"]:
        listener = await a.t3(f"--listen --bot {flags}")
        said = await until_said(listener, "After the %")
        hinted = said.split("types: t3 ")[1].splitlines()[0]
        await agree([listener, await b.t3(f"{hinted} --bot")])


async def routers_that_keep_ports_need_no_server(network: Network) -> None:
    _, _, (a, b), _ = await two_homes(network, "keeps ports", "keeps ports")
    first = await a.t3("198.51.100.11 --bot")
    await until_said(first, "behind NAT")
    await agree([first, await b.t3("198.51.100.10 --bot")])


def cases() -> dict[str, Case]:
    slowest_first = [
        avahi_lists_a_waiting_player,
        a_direct_path_dies_and_comes_back,
        both_move_on_a_lan,
        a_pipe_is_told_of_the_relays_limit,
        a_relayed_game_survives_a_restart_of_the_server,
        a_crashed_player_comes_back_from_another_home,
        a_game_is_resumed_from_other_homes,
        both_homes_move,
        a_silent_server_is_blamed_last,
        blocked_multicast_is_named,
        broadcast_stands_in_for_multicast,
        the_port_that_the_advice_names_is_enough,
        a_server_with_no_name_stops_nothing,
        only_a_true_listing_draws_probes,
        a_one_shot_query_is_answered,
        a_loopback_bind_stays_on_the_machine,
        a_direct_game_outlives_the_server,
        ipv6_gets_round_nat,
        no_capture_holds_the_words,
        a_link_local_hint_works,
        routers_that_keep_ports_need_no_server,
    ]
    named: dict[str, Case] = {case.__name__.replace("_", " "): case for case in slowest_first}
    for loss in [30, 0]:
        named[f"one machine, {loss}% loss"] = functools.partial(one_machine, loss=loss)
        for name, addresses in LANS.items():
            case = functools.partial(one_lan, addresses=addresses, loss=loss)
            named[f"{name}, {loss}% loss"] = case
        for kinds in itertools.product(ROUTERS, repeat=2):
            case = functools.partial(homes, kinds=kinds, loss=loss)
            named[f"two homes, {loss}% loss: one router {kinds[0]}, the other {kinds[1]}"] = case
    return named


async def run_cases(named: dict[str, Case], words: str, patience: float) -> bool:
    turns = asyncio.Semaphore(AT_ONCE)

    async def passes(name: str, case: Case) -> bool:
        async with turns, Network() as network:
            started = time.monotonic()
            task = asyncio.ensure_future(case(network))
            await asyncio.wait([task], timeout=patience)
            has_passed = task.done() and task.exception() is None
            print(
                f"{'ok' if has_passed else 'FAILED'}: {name} ({time.monotonic() - started:.0f} s)"
            )
            if not has_passed:
                task.print_stack()
                task.cancel()
            return has_passed

    chosen = [passes(name, case) for name, case in named.items() if words in name]
    return bool(chosen) and all(await asyncio.gather(*chosen))


if __name__ == "__main__":
    if os.geteuid() != 0:
        print("skipped: making network namespaces needs root")
    elif not asyncio.run(run_cases(cases(), " ".join(sys.argv[1:]), PATIENCE)):
        sys.exit(1)
