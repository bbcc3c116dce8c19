#!/usr/bin/env python3
"""Measures how long two bots take, and what an idle peer costs. It reads /proc, so needs Linux."""

import asyncio
import re
import sys
import time
from pathlib import Path

sys.path.extend(str(Path(__file__).resolve().parents[1] / it) for it in ("scripts", "bench/rigs"))
import t3run

GAMES = 30
IDLE_SECONDS = 20


async def game_milliseconds() -> float:
    """From just before the second process starts until both have exited."""
    x_side, o_side = t3run.pair()
    async with t3run.start(f"{x_side} --bot") as first:
        await asyncio.sleep(0.5)
        began = time.monotonic()
        async with t3run.start(f"{o_side} --bot") as second:
            if list(await asyncio.gather(first.finish(), second.finish())) != [0, 0]:
                sys.exit("a game did not end with a result")
        return (time.monotonic() - began) * 1000


def counter(status: Path, name: str) -> int:
    return int(re.findall(rf"^{name}:\s+(\d+)", status.read_text(), re.MULTILINE)[0])


async def idle_cost() -> tuple[float, float]:
    """The worse side's wake-ups a second over all its threads, and its peak resident megabytes."""
    x_side, o_side = t3run.pair()
    async with t3run.start(x_side) as x, t3run.start(o_side) as o:
        await asyncio.gather(x.next("start"), o.next("start"), asyncio.sleep(1))
        folders = [Path(f"/proc/{side.process.pid}") for side in (x, o)]

        def wakes(folder: Path) -> int:
            threads = folder.glob("task/*/status")
            return sum(counter(status, "voluntary_ctxt_switches") for status in threads)

        before = [wakes(folder) for folder in folders]
        await asyncio.sleep(IDLE_SECONDS)
        most = max(wakes(folder) - earlier for folder, earlier in zip(folders, before, strict=True))
        kibibytes = max(counter(folder / "status", "VmHWM") for folder in folders)
        return most / IDLE_SECONDS, kibibytes * 1024 / 1e6


async def main() -> None:
    t3run.binary()
    async with asyncio.timeout(120):
        slowest = max([await game_milliseconds() for _ in range(GAMES)])
        wakes, megabytes = await idle_cost()
    rows = [
        (f"slowest of {GAMES} bot games, ms", slowest, 50),
        ("idle wake-ups a second", wakes, 2),
    ]
    for name, figure, limit in rows:
        print(f"{name:30} {figure:5.1f}  {'within' if figure <= limit else 'OVER'} {limit}")
    print(f"{'idle resident MB':30} {megabytes:5.1f}")
    sys.exit(0 if all(figure <= limit for _, figure, limit in rows) else 1)


if __name__ == "__main__":
    asyncio.run(main())
