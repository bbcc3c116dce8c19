#!/usr/bin/env python3
"""Puts the real t3 on a full disk, on a mounted file, under kill -9, to sleep, and on a name whose
addresses change. It needs root, a C compiler and python-chess.

Usage: mishaps.py [CASE...]
"""

import asyncio
import contextlib
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import chess.pgn

from two_builds import Mismatch, expect, expect_agreement

sys.path.extend(str(Path(__file__).resolve().parents[2] / it) for it in ("scripts", "bench/rigs"))
import namespaces
import t3run

HANG_AFTER = 600


@contextlib.contextmanager
def mounted(*arguments: str | Path) -> Iterator[None]:
    subprocess.run(["mount", *arguments], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", arguments[-1]], check=True)


def fill(folder: Path) -> None:
    with contextlib.suppress(OSError):
        (folder / "filler").write_bytes(bytes(1 << 20))


def games_in(path: Path) -> list[chess.pgn.Game]:
    with path.open() as file:
        return list(iter(lambda: chess.pgn.read_game(file), None))


async def adjourn_and_resume(file: Path, fills: bool) -> None:
    x_side, o_side = t3run.pair()
    async with t3run.start(f"{x_side} --save {file}") as x, t3run.start(o_side) as o:
        await x.next("turn")
        if fills:
            fill(file.parent)
        x.type("A1 adjourn")
        o.type("B1")
        expect("statuses", [await x.finish(), await o.finish()], [5, 3])
    async with t3run.start(f"resume {file}") as x, t3run.start(o_side) as o:
        expect("the moves that came back", (await o.next("start"))["moves"], ["A1", "B1"])
        x.type("A2 A3")
        o.type("B2")
        await expect_agreement(x, o)


async def a_disk_that_is_full_stops_the_game_before_it_begins(folder: Path) -> None:
    with mounted("-t", "tmpfs", "-o", "size=64k", "tmpfs", folder):
        fill(folder)
        async with t3run.start(f"solo --save {folder}/game") as solo:
            expect("the status and the events", (await solo.finish(), solo.events), (1, []))
        expect("the files", os.listdir(folder), ["filler"])


async def a_disk_that_fills_later_keeps_a_game_that_still_fits(folder: Path) -> None:
    with mounted("-t", "tmpfs", "-o", "size=64k", "tmpfs", folder):
        await adjourn_and_resume(folder / "game", fills=True)


async def a_disk_that_fails_refuses_adjourn_and_the_peer_has_the_game(folder: Path) -> None:
    x_side, o_side = t3run.pair()
    x_side += f" --game chess --clock 10m --save {folder}/game"
    with mounted("-t", "tmpfs", "-o", "size=64k", "tmpfs", folder):
        async with t3run.start(f"{o_side} --game chess --bot=random --seed 1") as o:
            async with t3run.start(f"{x_side} --bot=random --seed 2 --delay 5ms") as x:
                await x.next("move")
                fill(folder)
                (folder / "game").rename(folder / "old")
                while (await x.next("move"))["number"] < 9:
                    pass
            (folder / "old").rename(folder / "game")
            async with t3run.start(x_side) as x:
                expect("it caught up", len((await x.next("start"))["moves"]) >= 8, True)
                (folder / "game").rename(folder / "old")
                await x.next("turn")
                x.type("draw adjourn")
                expect("what was refused", (await x.next("rejected"))["input"], "adjourn")
                x.type("resign")
                expect("statuses", [await x.finish(), await o.finish()], [1, 0])


async def a_mounted_file_keeps_the_game(folder: Path) -> None:
    outside, inside = folder / "outside", folder / "inside"
    for file in outside, inside:
        file.touch()
    with mounted("--bind", outside, inside):
        await adjourn_and_resume(inside, fills=False)
    expect("the files", sorted(os.listdir(folder)), ["inside", "outside"])


async def kills_lose_and_repeat_no_game(folder: Path) -> None:
    """The side that is killed resigns each game at once, so most kills come near an ending."""
    count, rng, kills, longest_life = 150, random.Random(1), 0, 0.004
    shown: set[int] = set()
    white, black = (f"{side} --game chess --games {count} --clock 1h" for side in t3run.pair())
    white += f" --save {folder}/game --pgn {folder}/pgn"
    async with t3run.start(f"{black} --bot=random") as survivor:
        watching = asyncio.create_task(survivor.finish())
        while count not in shown:
            async with t3run.start(white) as victim:
                # The last game must be heard out, as the survivor leaves after it.
                is_killed = (await victim.next("start"))["round"] < count - 10
                victim.type("resign\n" * (5 if is_killed else count))
                if is_killed:
                    await asyncio.sleep(rng.uniform(0, longest_life))
                    victim.process.kill()
                    kills += 1
                await victim.finish()
            results = {it["score"]["losses"] for it in victim.events if it["event"] == "end"}
            # About one run in three should end a game, however slow this machine is.
            longest_life *= 1.1 if results <= shown else 0.8
            shown |= results
        expect("the survivor's status", await watching, 0)
    rounds = list(range(1, count + 1))
    expect(
        "the PGN's rounds", [int(it.headers["Round"]) for it in games_in(folder / "pgn")], rounds
    )
    expect("the results that were printed", sorted(shown), rounds)
    expect("litter", len(set(os.listdir(folder)) - {"game", "pgn"}) <= 1, True)
    print(f"    {count} games under {kills} kills")


async def python_chess_reads_the_tags_and_the_clocks(folder: Path) -> None:
    white, black = (f"{side} --game chess --clock 5m+3s" for side in t3run.pair())
    white += f" --name Ada --save {folder}/game --pgn {folder}/pgn"
    for ours, theirs in [("f3 adjourn", "e5"), ("g4", "Qh4")]:
        async with t3run.start(white) as one, t3run.start(f"{black} --name Grace") as other:
            one.type(ours)
            other.type(theirs)
            await asyncio.gather(one.finish(), other.finish())
    (game,) = games_in(folder / "pgn")
    tags = [game.headers[tag] for tag in ("White", "Black", "Result", "TimeControl", "Termination")]
    expect("the tags", (tags, game.errors), (["Ada", "Grace", "0-1", "300+3", "normal"], []))
    clocks = [move.clock() or 0 for move in game.mainline()]
    expect(f"the clocks {clocks} fit", [200 < left <= 306 for left in clocks], [True] * 4)


async def sleep_counts_on_the_clock(folder: Path) -> None:
    source = Path(__file__).with_name("sleep.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", folder / "sleep.so", source], check=True)
    sleeper = ["env", f"LD_PRELOAD={folder}/sleep.so", f"T3_SLEPT={folder}/slept", t3run.binary()]
    x_side, o_side = t3run.pair()
    async with t3run.start(f"{x_side} --clock 5m", sleeper) as x, t3run.start(o_side) as o:
        x.type("A1")
        o.type("B1")
        while (await x.next("move"))["move"] != "B1":
            pass
        (folder / "slept").touch()
        x.type("B2")
        left = (await x.next("move"))["clock_ms"]
        expect(f"{left} ms is 90 s less", 180_000 < left <= 210_000, True)


async def a_name_is_followed_to_its_other_family_and_to_a_new_address(folder: Path) -> None:
    hosts = folder / "hosts"
    for at_first, later in [
        ("fd00::2 friend\n10.0.0.2 friend\n", ""),
        ("fd00::2 friend\n", "10.0.0.2 friend\n"),
    ]:
        hosts.write_text(at_first)
        with mounted("--bind", hosts, "/etc/hosts"):
            async with namespaces.Network() as network:
                here, there = await network.lan("10.0.0.1/24 fd00::1/64", "10.0.0.2/24 fd00::2/64")
                await there.filter("input", "meta nfproto ipv4 drop", "before")
                listener = await there.t3("--listen --timeout 60 --side o")
                caller = await here.t3("friend --timeout 60")
                expect("the first path", (await caller.next("start"))["peer"], "[fd00::2]:4098")
                await there.filter("input", "meta nfproto ipv6 drop")
                await there.run("nft delete table inet before")
                hosts.write_text(later or at_first)
                caller.type("A1 A2 A3")
                listener.type("B1 B2")
                await expect_agreement(caller, listener)


CASES = [
    a_disk_that_is_full_stops_the_game_before_it_begins,
    a_disk_that_fills_later_keeps_a_game_that_still_fits,
    a_disk_that_fails_refuses_adjourn_and_the_peer_has_the_game,
    a_mounted_file_keeps_the_game,
    kills_lose_and_repeat_no_game,
    python_chess_reads_the_tags_and_the_clocks,
    sleep_counts_on_the_clock,
    a_name_is_followed_to_its_other_family_and_to_a_new_address,
]


def main() -> None:
    if os.geteuid() != 0:
        return print("skipped: mounts and network namespaces need root")
    if "T3_HAS_OWN_MOUNTS" not in os.environ:
        environment = {**os.environ, "T3_HAS_OWN_MOUNTS": "1"}
        os.execvpe("unshare", ["unshare", "--mount", sys.executable, *sys.argv], environment)
    failures = 0
    for case in (case for case in CASES if case.__name__ in sys.argv or len(sys.argv) == 1):
        try:
            with tempfile.TemporaryDirectory() as folder:
                asyncio.run(asyncio.wait_for(case(Path(folder)), HANG_AFTER))
            print(f"ok: {case.__name__}", flush=True)
        except (Mismatch, EOFError, TimeoutError) as error:
            print(f"FAILED: {case.__name__}: {str(error) or 'it hung'}", flush=True)
            failures += 1
    sys.exit(failures)


if __name__ == "__main__":
    main()
