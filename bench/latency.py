#!/usr/bin/env python3
"""Plays the benchmark's game between real processes at 25 ms delay and 30% loss, and compares
the result with the simulated row in docs/transports.csv."""

import argparse
import asyncio
import csv
import statistics
import sys
import time
from pathlib import Path

sys.path.extend(str(Path(__file__).resolve().parents[1] / it) for it in ("scripts", "bench/rigs"))
import t3run

DRAW = ["B2", "A1", "A3", "C1", "B1", "B3", "A2", "C2", "C3"]
FAULTS = "--delay 25ms --jitter 2ms --loss 30%"
SIMULATED_ROW = ["turns", "30% loss", "t3, whole game"]
HEADER_BYTES = 28
AT_ONCE = 30
# Real timers round up to a millisecond, and a p99 of a few thousand moves is a rough figure.
# Real games also pay for the close, which the simulated row leaves out.
TOLERANCES = {"mean ms": 0.10, "p99 ms": 0.30, "bytes": 0.15}


async def play(seed: int, slots: asyncio.Semaphore) -> tuple[list[float], int]:
    """Returns each move's milliseconds from one stdin to the other stdout, and the game's bytes."""
    await asyncio.sleep(seed % AT_ONCE / 6)
    async with slots, asyncio.timeout(120):
        x_side, o_side = t3run.pair()
        async with (
            t3run.start(f"{x_side} {FAULTS} --seed {seed * 2}") as x,
            t3run.start(f"{o_side} {FAULTS} --seed {seed * 2 + 1}") as o,
        ):
            await asyncio.gather(x.next("start"), o.next("start"))
            times = []
            for number, square in enumerate(DRAW):
                mover, other = (x, o) if number % 2 == 0 else (o, x)
                await asyncio.sleep(0.5)
                typed_at = time.monotonic()
                mover.type(square)
                await other.next("move")
                times.append((time.monotonic() - typed_at) * 1000)
                await mover.next("move")
            totals = [await x.next("stats"), await o.next("stats")]
            await asyncio.gather(x.finish(), o.finish())
    return times, sum(side["bytes_sent"] + side["sent"] * HEADER_BYTES for side in totals)


async def measure(games: int) -> dict[str, float]:
    slots = asyncio.Semaphore(AT_ONCE)
    played = await asyncio.gather(*(play(seed, slots) for seed in range(games)))
    times = sorted(milliseconds for game, _ in played for milliseconds in game)
    return {
        "mean ms": statistics.mean(times),
        "p99 ms": times[len(times) * 99 // 100],
        "bytes": statistics.mean(size for _, size in played),
    }


def simulated() -> dict[str, float]:
    rows = csv.DictReader((t3run.ROOT / "docs/transports.csv").read_text().splitlines())
    row = next(row for row in rows if list(row.values())[:3] == SIMULATED_ROW)
    return {name: float(row[name.replace(" ", "_")]) for name in TOLERANCES}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=400)
    games, expected = max(parser.parse_args().games, 1), simulated()
    t3run.binary()
    measured, all_agree = asyncio.run(measure(games)), True
    print("            real  simulated")
    for name, tolerance in TOLERANCES.items():
        agrees = abs(measured[name] / expected[name] - 1) <= tolerance
        verdict = f"{'within' if agrees else 'NOT within'} {tolerance:.0%}"
        print(f"{name:8} {measured[name]:7.1f}    {expected[name]:7.1f}  {verdict}")
        all_agree &= agrees
    sys.exit(0 if all_agree else 1)


if __name__ == "__main__":
    main()
