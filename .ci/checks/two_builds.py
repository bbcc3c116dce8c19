"""Cases in which two builds of t3 play each other on loopback, for released.py and platforms.py.

Each case takes the two builds, so swapping them tries it the other way round.
"""

import asyncio
import signal
import sys
import tempfile
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path

sys.path.extend(str(Path(__file__).resolve().parents[2] / it) for it in ("scripts", "bench/rigs"))
import t3run
from t3run import Player

HANG_AFTER = 120
OPPOSITE = {"win": "loss", "loss": "win", "draw": "draw"}
LOCAL = "--bind 127.0.0.1"


@dataclass(frozen=True)
class Build:
    name: str
    command: Sequence[str]

    def start(self, arguments: str) -> AbstractAsyncContextManager[Player]:
        return t3run.start(arguments, self.command)


Case = Callable[[Build, Build], Awaitable[None]]


class Mismatch(Exception):
    """The two builds did not do what the case expects."""


def expect(what: str, got: object, wanted: object) -> None:
    if got != wanted:
        raise Mismatch(f"{what}: got {got}, and wanted {wanted}")


def results(player: Player) -> list[tuple[str, list[str]]]:
    return [(event["result"], event["moves"]) for event in player.events if event["event"] == "end"]


async def expect_agreement(one: Player, other: Player, games: int = 1) -> None:
    """Both exit 0, with the same moves and opposite results."""
    statuses = await asyncio.gather(one.finish(), other.finish())
    expect(f"statuses after {one.last('end')} and {other.last('end')}", list(statuses), [0, 0])
    expect("games played", len(results(one)), games)
    mirrored = [(OPPOSITE.get(result), moves) for result, moves in results(one)]
    expect("the other side's results", results(other), mirrored)


async def play(x: Build, o: Build, flags: str, x_starts: bool = True, games: int = 1) -> None:
    """Two bots call each other, and each loses 30% of what it sends."""
    flags += f" --games {games} --bot=random --loss 30%"
    x_side, o_side = t3run.pair()
    starts = [x.start(f"{x_side} {flags} --seed 1"), o.start(f"{o_side} {flags} --seed 2")]
    async with starts[not x_starts] as early:
        await early.next("listening")
        async with starts[x_starts] as late:
            expect(
                "the early side", (await early.next("start"))["mark"] in ("x", "white"), x_starts
            )
            await expect_agreement(early, late, games)


async def x_starts_first(x: Build, o: Build) -> None:
    await play(x, o, "", games=3)


async def o_starts_first(x: Build, o: Build) -> None:
    await play(x, o, "", x_starts=False, games=3)


async def secret(x: Build, o: Build) -> None:
    await play(x, o, "--secret thé-vert")


async def chess(white: Build, black: Build) -> None:
    await play(white, black, "--game chess")


async def wrong_secret(x: Build, o: Build) -> None:
    x_side, o_side = t3run.pair()
    async with x.start(f"{x_side} --secret tea") as one, o.start(f"{o_side} --secret ale") as other:
        expect("statuses", [await one.finish(), await other.finish()], [4, 4])


async def resume(killed: Build, survivor: Build, killed_side: str, survivor_side: str) -> None:
    """X is killed in the second game of two. It gets back the moves and the score."""
    flags = "--games 2 --loss 30%"
    async with survivor.start(f"{survivor_side} {flags} --seed 3") as o:
        async with killed.start(f"{killed_side} {flags} --seed 4") as x:
            x.type("A1 A2 A3 B1")
            o.type("B1 B2 A1 A2 A3")
            await x.next("end")
            while (await x.next("move"))["move"] != "A2":
                pass
            # Wine never frees the port of a program that is killed in the middle of a receive.
            await asyncio.sleep(0.5)
        async with killed.start(f"{killed_side} {flags} --seed 5") as x:
            expect("the moves that came back", (await x.next("start"))["moves"], ["A1", "B1", "A2"])
            x.type("B2")
            expect("statuses", [await x.finish(), await o.finish()], [0, 0])
    moves = ["A1", "B1", "A2", "B2", "A3"]
    expect("the last game", [results(x)[-1], results(o)[-1]], [("loss", moves), ("win", moves)])
    expect("the score", x.last("end")["score"], {"wins": 1, "losses": 1, "draws": 0})


async def resume_a_caller(killed: Build, survivor: Build) -> None:
    await resume(killed, survivor, *t3run.pair())


async def resume_a_listener(killed: Build, survivor: Build) -> None:
    x_side, o_side = t3run.pair()
    _, own_port = x_side.split(maxsplit=1)
    await resume(killed, survivor, f"--listen {own_port}", o_side)


async def be_served(server: Build, client: Build, listener: str, arguments: str) -> None:
    """The server's bot plays the client's, and both record the same moves."""
    async with server.start(f"serve {listener} {LOCAL} --bot=random") as serving:
        address = (await serving.next("listening"))["address"]
        async with client.start(f"{arguments.format(*address.split(':'))} --bot=random") as player:
            expect("the client's status", await player.finish(), 0)
        logged, played = await serving.next("end"), player.last("end")
    expect("the moves in the log", logged["moves"], played["moves"])
    expect("the log has a result", logged["result"] in OPPOSITE, True)


async def serve_a_peer(server: Build, client: Build) -> None:
    await be_served(server, client, "--peers 0", f"{{}}:{{}} --port 0 {LOCAL} --loss 30% --seed 6")


async def serve_over_tcp(server: Build, client: Build) -> None:
    await be_served(server, client, "--tttp 0 --bot-after 0.1", "join {} {} --dialect tttp")


async def lab(acceptor: Build, inviter: Build) -> None:
    x_side, o_side = t3run.pair()
    async with acceptor.start(f"--compat {x_side} accept --strict --bot=random") as x:
        await x.next("listening")
        async with inviter.start(f"--compat {o_side} invite --strict --bot=random") as o:
            await expect_agreement(x, o)


async def ctrl_c(interrupted: Build, other: Build) -> None:
    """The other side is told at once, and does not wait for its timeout."""
    x_side, o_side = t3run.pair()
    async with interrupted.start(x_side) as x, other.start(o_side) as o:
        await asyncio.gather(x.next("turn"), o.next("start"))
        x.process.send_signal(signal.SIGINT)
        expect("statuses", [await x.finish(), await o.finish()], [130, 3])


async def meet(inviter: Build, guest: Build, flags: str = "") -> None:
    flags += f" {LOCAL} --bot=random --loss 30%"
    async with inviter.start(f"meet {flags} --seed 1") as one:
        code = (await one.next("code"))["code"]
        async with guest.start(f"meet {code} {flags} --seed 2") as other:
            await expect_agreement(one, other)


async def meet_through_a_server(server_and_guest: Build, inviter: Build) -> None:
    async with server_and_guest.start(f"serve --meet 0 {LOCAL}") as server:
        address = (await server.next("listening"))["address"]
        await meet(inviter, server_and_guest, f"--via {address}")


async def go_on_from_files(earlier: Build, later: Build, x_after: Build) -> None:
    x_side, o_side = t3run.pair()
    with tempfile.TemporaryDirectory() as folder:
        x_side += f" --clock 5m --save {folder}/x"
        o_side += f" --save {folder}/o"
        async with earlier.start(x_side) as x, later.start(o_side) as o:
            x.type("A1 adjourn")
            o.type("B1")
            expect("statuses", [await x.finish(), await o.finish()], [5, 3])
        async with x_after.start(x_side) as x, later.start(o_side) as o:
            expect("the moves that came back", (await x.next("start"))["moves"], ["A1", "B1"])
            x.type("A2 A3")
            o.type("B2")
            await expect_agreement(x, o)


async def adjourn(x: Build, o: Build) -> None:
    """Each build opens its own file. Then the present build opens the release's."""
    await go_on_from_files(x, o, x)
    if o.name == "present":
        await go_on_from_files(x, o, o)


async def draw(x_build: Build, o_build: Build) -> None:
    x_side, o_side = t3run.pair()
    async with x_build.start(x_side) as x, o_build.start(o_side) as o:
        await o.next("start")
        o.type("draw")
        await x.next("offer")
        x.type("draw")
        await expect_agreement(x, o)


async def miss_the_end_of_a_game(winner: Build, killed: Build) -> None:
    """O is killed just before x wins, and comes back from its file."""
    # The release tells only the end of a game that another follows.
    games = 1 if winner.name == "present" else 2
    x_side, o_side = t3run.pair()
    with tempfile.TemporaryDirectory() as folder:
        o_side += f" --games {games} --save {folder}/o"
        async with winner.start(f"{x_side} --games {games}") as x:
            async with killed.start(o_side) as o:
                x.type("A1 A2")
                o.type("B1 B2")
                while (await x.next("move"))["move"] != "B2":
                    pass
                # Wine never frees the port of a program that is killed in the middle of a receive.
                await asyncio.sleep(0.5)
            x.type("A3")
            await x.next("end")
            async with killed.start(o_side) as o:
                expect("the result that was missed", (await o.next("end"))["result"], "loss")


# These need meeting and saved games.
LATER_CASES: list[Case] = [meet, meet_through_a_server, adjourn, draw, miss_the_end_of_a_game]

CASES: list[Case] = [
    x_starts_first,
    o_starts_first,
    secret,
    wrong_secret,
    chess,
    resume_a_caller,
    resume_a_listener,
    serve_a_peer,
    serve_over_tcp,
    lab,
    ctrl_c,
]


async def run_both_ways(cases: list[Case], one: Build, other: Build, at_once: int) -> bool:
    """Prints a line for each case, and tells whether all passed."""
    slots = asyncio.Semaphore(at_once)

    async def attempt(case: Case, first: Build, second: Build) -> bool:
        label = f"{case.__name__}({first.name}, {second.name})"
        try:
            async with slots, asyncio.timeout(HANG_AFTER):
                await case(first, second)
        except (Mismatch, EOFError, TimeoutError) as error:
            print(f"FAILED: {label}: {str(error) or 'it hung'}", flush=True)
            return False
        print(f"ok: {label}", flush=True)
        return True

    attempts = [attempt(case, *builds) for case in cases for builds in ((one, other), (other, one))]
    return all(await asyncio.gather(*attempts))
