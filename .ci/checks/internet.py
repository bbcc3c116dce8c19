#!/usr/bin/env python3
"""Plays `t3 meet --internet` on a model of the internet, against libtorrent and miniupnpd.

Usage: internet.py [WORDS], to run only the cases with WORDS in their names. T3 names the binary.
It needs root. Nothing can leave the model, so neither the real DHT nor a real router is asked.
"""

import asyncio
import collections
import functools
import itertools
import os
import re
import sys
import tempfile
from pathlib import Path

sys.path.extend(str(Path(__file__).resolve().parents[2] / it) for it in ("scripts", "bench/rigs"))
from meeting import Case, agree, begin, end, resume_elsewhere, run_cases, until_path, until_said
from model_internet import SERVER, Home, Internet, dht
from namespaces import Machine, Network, spawn
from quirky_router import QUIRKS
from t3run import Player, binary

STEADY_ROUTERS = ["keeps ports", "changes ports", "has no firewall"]
MOST_KNOCKS = 12
RENEWED_WITHIN = 50
_numbers = itertools.count(48_211_937)


def new_code() -> str:
    return f"net-{next(_numbers)}-plum-river-oak"


async def meet(a: Machine, b: Machine, flags: str = "", quality: str = "good") -> list[Player]:
    """Once the first player is listed, the second types the command that the first printed."""
    first = await a.t3(f"meet --internet {dht(quality)} {flags}")
    command = (await first.next("code"))["command"].removeprefix("t3 ")
    assert "publishes your IP address" in await until_said(first, "is listed in the DHT")
    return [first, await b.t3(f"{command} {flags}")]


async def both_type(homes: list[Home], flags: str = "") -> list[Player]:
    code = new_code()
    return [await home.machine.t3(f"meet {code} {dht()} {flags}") for home in homes]


async def pair(internet: Internet, network: Network, kinds: tuple[str, ...], quality: str) -> None:
    a, b = [await internet.home(network, kind) for kind in kinds]
    players = await meet(a.machine, b.machine, "--bot=random", quality)
    await agree(players)
    assert players[0].last("path")["peer"].startswith(f"{b.street}.2:")


async def at_once(internet: Internet, network: Network, kinds: tuple[str, ...]) -> None:
    await agree(await both_type([await internet.home(network, k) for k in kinds], "--bot=random"))


async def upnp(internet: Internet, network: Network, kind: str, order: int) -> None:
    homes = [
        await internet.home(network, kind, has_upnp=True),
        await internet.home(network, "randomises ports"),
    ]
    a, b = homes[::order]
    players = await begin(await meet(a.machine, b.machine))
    assert await homes[0].forwarded_ports() == 1
    await end(*players)
    assert await homes[0].forwarded_ports() == 0


async def rows_of_nats(internet: Internet, network: Network, rows: tuple[list[str], ...]) -> None:
    a, b = [await internet.home(network, *row) for row in rows]
    # The second round of knocks, after a minute, must not be what saves it.
    await asyncio.wait_for(agree(await meet(a.machine, b.machine, "--bot=random")), 45)


async def nats_that_send_no_icmp(internet: Internet, network: Network) -> None:
    for row in [["keeps ports", "has no firewall"], ["has no firewall"]]:
        homes = [await internet.home(network, *row) for _ in range(2)]
        for home in homes:
            await home.router.filter("output", "meta l4proto icmp drop")
        await asyncio.wait_for(agree(await both_type(homes, "--bot=random")), 45)


async def quirky_upnp(internet: Internet, network: Network, quirk: str) -> None:
    """Both routers give random ports, so only the forwarded one lets the players meet."""
    a, b = [await internet.home(network, "randomises ports") for _ in range(2)]
    await a.turn_on_quirky_upnp(network, quirk)
    players = await both_type([a, b])
    if quirk == "refuses":
        await until_said(players[0], "Turn on UPnP in the other side's")
        await b.turn_on_upnp(network)
    players = await begin(players)
    if quirk == "no-renewal":
        await asyncio.sleep(RENEWED_WITHIN)
    assert await a.forwarded_ports() == (quirk != "refuses")
    await end(*players)
    assert await a.forwarded_ports() == 0


async def a_killed_runs_permanent_port_is_deleted(internet: Internet, network: Network) -> None:
    """By the next run, which leaves the port of a live run alone."""
    home = await internet.home(network, "keeps ports")
    await home.turn_on_quirky_upnp(network, "permanent")
    live, killed = await both_type([home]) + await both_type([home])
    await asyncio.gather(*(until_said(it, "The router forwards") for it in (live, killed)))
    killed.process.kill()
    await killed.finish()
    assert await home.forwarded_ports() == 2
    [later] = await both_type([home])
    await until_said(later, "The router forwards")
    while await home.forwarded_ports() > 2:
        await asyncio.sleep(0.1)
    later.process.terminate()
    assert (await later.finish(), await home.forwarded_ports()) == (143, 1)
    [brief] = await both_type([home], "--timeout 3")
    assert (await brief.finish(), await home.forwarded_ports()) == (3, 1)


async def a_pipe_gives_a_permanent_port_back(internet: Internet, network: Network) -> None:
    homes = [await internet.home(network, "randomises ports") for _ in range(2)]
    await homes[0].turn_on_quirky_upnp(network, "permanent")
    command = [binary(), "pipe", new_code(), *dht().split()]
    ends = [await spawn(network, *home.machine.enter_as_user(), *command) for home in homes]
    outputs = await asyncio.gather(*(side.communicate(b"hello") for side in ends))
    assert [output for output, _ in outputs] == [b"hello"] * 2, outputs
    assert await homes[0].forwarded_ports() == 0


async def a_proxy_is_not_used_for_the_router(internet: Internet, network: Network) -> None:
    home = await internet.home(network, "keeps ports", has_upnp=True)
    names = ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"]
    with_proxy = ["env", *(f"{name}=http://127.0.0.1:9" for name in names), binary()]
    await until_said(await home.machine.t3(f"meet {new_code()} {dht()}", *with_proxy), "forwards")


async def nodes_are_remembered(internet: Internet, network: Network) -> None:
    """They stand in for a dead entry point, and for the public ones, which DNS lacks here."""
    home = await internet.home(network, "keeps ports")
    [unsaved] = await both_type([home], "--no-save")
    await until_said(unsaved, "is listed in the DHT")
    assert not list(home.machine.state.iterdir())
    await until_said((await both_type([home]))[0], "is listed in the DHT")
    await home.router.filter("forward", f"ip daddr {dht().split()[1].split(':')[0]} drop")
    for flags, words in [
        (f"--dht {SERVER}:9", "No answer from the DHT"),
        (dht(), "is listed in the DHT"),
        ("", "is listed in the DHT"),
    ]:
        await until_said(await home.machine.t3(f"meet --internet {flags}"), words)


async def liars_cause_no_advice_and_no_private_query(internet: Internet, network: Network) -> None:
    a, b = [await internet.home(network, "keeps ports") for _ in range(2)]
    flags = f"meet {new_code()} {dht('lying')} --bot=random"
    async with a.machine.capture("udp dst port 5000") as captured:
        first = await a.machine.t3(flags)
        await until_said(first, "Nobody else is listed")
        await asyncio.sleep(8)
    assert b"TM\x01" in captured and b"get_peers" not in captured
    assert "The DHT lists" not in await until_said(first, "")
    await agree([first, await b.machine.t3(flags)])


async def a_signal_gives_the_port_back(internet: Internet, network: Network) -> None:
    home = await internet.home(network, "keeps ports", has_upnp=True)
    [player] = await both_type([home])
    await until_said(player, "The router forwards")
    assert await home.forwarded_ports() == 1
    player.process.terminate()
    assert (await player.finish(), await home.forwarded_ports()) == (143, 0)


async def a_router_that_answers_late_is_used(internet: Internet, network: Network) -> None:
    home = await internet.home(network, "randomises ports")
    [player] = await both_type([home])
    # Behind such a router, a player lists itself only when it has given up waiting for a port.
    await until_said(player, "is listed in the DHT")
    await home.turn_on_upnp(network)
    await until_said(player, "The router forwards")


async def one_router_that_does_not_loop_back(internet: Internet, network: Network) -> None:
    home = await internet.home(network, "keeps ports")
    other = await network.machine()
    await other.plug_into(home.router, "eth0", "192.168.1.3/24")
    await other.run("ip route add default via 192.168.1.1")
    await agree(await meet(home.machine, other, "--bot=random"))


async def an_invented_address_gets_few_datagrams(internet: Internet, network: Network) -> None:
    home = await internet.home(network, "keeps ports")
    with tempfile.TemporaryDirectory() as folder:
        async with (
            internet.host.capture(f"src {home.street}.2 and dst net 46.0.0.0/16") as public,
            home.machine.capture("udp dst port 5000 and not dst net 46.0.0.0/16") as private,
        ):
            player = await home.machine.t3(f"meet {new_code()} {dht('bad')} --timeout 30")
            assert await player.finish() == 3
        listings = []
        for capture in (public, private):
            Path(folder, "capture").write_bytes(capture)
            listings.append(await home.machine.run(f"tcpdump -Z root -qnr {folder}/capture"))
    counts = collections.Counter(re.findall(r"> (\S+):", listings[0]))
    assert 1 <= max(counts.values()) <= MOST_KNOCKS and len(counts) <= 50, counts
    assert ">" not in listings[1], listings[1]


async def the_dht_is_left_alone_during_the_game(internet: Internet, network: Network) -> None:
    a, b = [await internet.home(network, "keeps ports") for _ in range(2)]
    players = await begin(await meet(a.machine, b.machine))
    await asyncio.sleep(3)
    async with a.machine.capture("udp and src 192.168.1.2") as captured:
        await asyncio.sleep(14)
    assert len(captured) > 100 and b"1:y1:q" not in captured
    await end(*players)


async def a_plain_code_asks_neither_dht_nor_router(internet: Internet, network: Network) -> None:
    """And its advice works when it is followed."""
    a, b = [await internet.home(network, "keeps ports", has_upnp=True) for _ in range(2)]
    async with a.machine.capture("udp") as captured:
        said = await until_said(await a.machine.t3(f"meet {dht()}"), "make a new code with")
    assert b"_t3" in captured and b"1:y1:q" not in captured and b"M-SEARCH" not in captured
    assert "with: t3 meet --internet\n" in said
    await agree(await meet(a.machine, b.machine, "--bot=random"))


async def homes_move(internet: Internet, network: Network, kind: str, movers: int) -> None:
    homes = [await internet.home(network, kind) for kind in ["keeps ports", kind]]
    players = await begin(await meet(homes[0].machine, homes[1].machine))
    await asyncio.gather(*(home.move() for home in homes[:movers]))
    await end(*players)


async def a_game_is_resumed_from_other_homes(internet: Internet, network: Network) -> None:
    homes = [await internet.home(network, kind) for kind in [*STEADY_ROUTERS, "has no firewall"]]
    await resume_elsewhere(network, [home.machine for home in homes], f"--internet {dht()}")


async def the_code_alone_plays_the_makers_game(internet: Internet, network: Network) -> None:
    a, b = [await internet.home(network, "keeps ports") for _ in range(2)]
    first = await a.machine.t3(f"meet --internet {dht()} --game chess")
    with_dht = ["env", f"T3_DHT={dht().split()[1]}", binary()]
    second = await b.machine.t3(f"meet {(await first.next('code'))['code']}", *with_dht)
    marks = {(await player.next("start"))["mark"] for player in (first, second)}
    assert marks == {"white", "black"}


async def two_randomising_routers_are_named(internet: Internet, network: Network) -> None:
    """And the server that the advice names does help."""
    homes = [await internet.home(network, "randomises ports") for _ in range(2)]
    players = await both_type(homes)
    await asyncio.gather(*(until_said(player, "Both routers give") for player in players))
    await (await internet.host.t3("serve --meet 4100")).next("listening")
    players = await begin(await both_type(homes, f"--via {SERVER}"))
    await until_path(players, "relayed")
    await end(*players)


async def one_randomising_router_is_named(internet: Internet, network: Network) -> None:
    """And turning UPnP on, as the advice says, does help."""
    homes = [await internet.home(network, kind) for kind in ["randomises ports", "keeps ports"]]
    a, b = await both_type(homes)
    await asyncio.gather(
        until_said(a, "This side's router"), until_said(b, "The other side's router")
    )
    b.process.kill()
    await homes[1].turn_on_upnp(network)
    command = (await a.next("code"))["command"].removeprefix("t3 ")
    await end(*await begin([a, await homes[1].machine.t3(command)]))


async def each_obstacle_is_named(internet: Internet, network: Network) -> None:
    no_dns, here, there, v6 = [await internet.home(network, "keeps ports") for _ in range(4)]
    await here.machine.filter("output", "meta l4proto udp drop")
    await there.router.filter("forward", "meta l4proto udp drop")
    await v6.machine.run("ip -4 address flush eth0; ip address add 2001:db8::2/64 dev eth0")
    cases = [
        (no_dns, "--dht nowhere.invalid:6881", "Cannot look up the DHT's entry points"),
        (no_dns, f"--dht {SERVER}:9", "No answer from the DHT"),
        (here, dht(), "own firewall blocks outgoing UDP to the DHT"),
        (there, dht(), "This network may block UDP"),
        (v6, dht(), "has only IPv6"),
    ]
    waits = [
        until_said(await home.machine.t3(f"meet --internet {flags}"), words)
        for home, flags, words in cases
    ]
    await asyncio.gather(*waits)


async def a_network_that_comes_up_late_is_used(internet: Internet, network: Network) -> None:
    homes = [await internet.home(network, "keeps ports") for _ in range(2)]
    await homes[0].machine.run("ip -4 address flush eth0")
    players = await both_type(homes, "--bot=random")
    await until_said(players[0], "no IPv4 route")
    await homes[0].machine.run(
        "ip address add 192.168.1.2/24 dev eth0; ip route add default via 192.168.1.1"
    )
    await agree(players)


async def mistakes_are_refused(_internet: Internet, network: Network) -> None:
    machine = await network.machine()
    for flags, words in [
        ("4711-plum-river-oak --internet", "only a code that begins with net-"),
        (f"{new_code()} --bind 127.0.0.1", "drop --bind"),
    ]:
        player = await machine.t3(f"meet {flags} {dht()}")
        assert await player.finish() == 2
        await until_said(player, words)


def cases(internet: Internet) -> dict[str, Case]:
    slowest_first = [
        nats_that_send_no_icmp,
        nodes_are_remembered,
        liars_cause_no_advice_and_no_private_query,
        an_invented_address_gets_few_datagrams,
        the_dht_is_left_alone_during_the_game,
        a_plain_code_asks_neither_dht_nor_router,
        a_game_is_resumed_from_other_homes,
        the_code_alone_plays_the_makers_game,
        two_randomising_routers_are_named,
        one_randomising_router_is_named,
        each_obstacle_is_named,
        a_network_that_comes_up_late_is_used,
        a_signal_gives_the_port_back,
        a_router_that_answers_late_is_used,
        one_router_that_does_not_loop_back,
        a_killed_runs_permanent_port_is_deleted,
        a_pipe_gives_a_permanent_port_back,
        a_proxy_is_not_used_for_the_router,
        mistakes_are_refused,
    ]
    named: dict[str, Case] = {}
    for movers, kind in [(1, "has no firewall"), (1, "keeps ports"), (2, "has no firewall")]:
        case = functools.partial(homes_move, internet, kind=kind, movers=movers)
        named[f"{movers} of the homes move, and the second router {kind}"] = case
    for simple in slowest_first:
        named[simple.__name__.replace("_", " ")] = functools.partial(simple, internet)
    for quirk, meaning in QUIRKS.items():
        named[f"a quirky router {meaning}"] = functools.partial(quirky_upnp, internet, quirk=quirk)
    bare = "has no firewall"
    rows = [[bare], ["keeps ports", bare], [bare, bare], [bare, "keeps ports"], [bare] * 3]
    for one, other in itertools.combinations_with_replacement(rows, 2):
        name = f"rows of NATs: ({', '.join(one)}) and ({', '.join(other)})"
        named[name] = functools.partial(rows_of_nats, internet, rows=(one, other))
    for kinds in itertools.product(STEADY_ROUTERS, repeat=2):
        routers = f"one router {kinds[0]}, the other {kinds[1]}"
        for quality in ["bad", "good"]:
            case = functools.partial(pair, internet, kinds=kinds, quality=quality)
            named[f"{quality} DHT: {routers}"] = case
        named[f"both start at once: {routers}"] = functools.partial(at_once, internet, kinds=kinds)
    for kind, order in itertools.product(["keeps ports", "randomises ports"], [1, -1]):
        name = f"UPnP on a router that {kind}, in the {'first' if order == 1 else 'second'} home"
        named[name] = functools.partial(upnp, internet, kind=kind, order=order)
    return named


async def main(words: str) -> bool:
    async with Network() as network:
        return await run_cases(cases(await Internet.build(network)), words, patience=120)


if __name__ == "__main__":
    if os.geteuid() != 0:
        print("skipped: making network namespaces needs root")
    elif not asyncio.run(main(" ".join(sys.argv[1:]))):
        sys.exit(1)
