#!/usr/bin/env python3
"""Plays bot games between real processes at each loss rate and in each start order."""

import argparse
import asyncio
import statistics
import sys
import time

import t3run

# The higher port's head start in seconds.
ORDERS = {"x first": 0.2, "o first": -0.2, "together": 0.0}
OPPOSITE = {"win": "loss", "loss": "win", "draw": "draw"}
HANG_AFTER = 120
AT_ONCE = 8


async def play(loss: int, head_start: float, seed: int) -> tuple[float, int]:
    """Returns the seconds from the later start to both results, and the datagrams sent."""
    x_side, o_side = (
        f"{side} --bot=random --loss {loss}% --seed {seed * 2 + index}"
        for index, side in enumerate(t3run.pair())
    )
    early, late = (x_side, o_side) if head_start >= 0 else (o_side, x_side)
    async with asyncio.timeout(HANG_AFTER), t3run.start(early) as first:
        await asyncio.sleep(abs(head_start))
        began = time.monotonic()
        async with t3run.start(late) as second:
            ends = [await first.next("end"), await second.next("end")]
            seconds = time.monotonic() - began
            statuses = [await first.finish(), await second.finish()]
    marks = {side.last("start").get("mark") for side in (first, second)}
    agree = ends[0]["moves"] == ends[1]["moves"]
    agree = agree and OPPOSITE.get(ends[0]["result"]) == ends[1]["result"]
    if statuses != [0, 0] or marks != {"x", "o"} or not agree:
        raise ValueError(f"statuses {statuses}, marks {marks}, ends {ends}")
    return seconds, sum(side.last("stats")["sent"] for side in (first, second))


async def sweep(losses: list[int], seeds: range) -> bool:
    slots = asyncio.Semaphore(AT_ONCE)
    failures: list[str] = []

    async def attempt(loss: int, order: str, seed: int) -> tuple[float, int] | None:
        try:
            async with slots:
                return await play(loss, ORDERS[order], seed)
        except (TimeoutError, EOFError, ValueError) as error:
            again = f"--loss {loss} --games 1 --seed {seed}"
            failures.append(f"FAILED, {order}: {str(error) or 'it hung'}; repeat with {again}")
            return None
        finally:
            print(".", end="", file=sys.stderr, flush=True)

    rows = ["loss  start     agreed  median ms  slowest ms  datagrams"]
    for loss in losses:
        print(f"{loss:3}% ", end="", file=sys.stderr)
        cells = [asyncio.gather(*(attempt(loss, order, s) for s in seeds)) for order in ORDERS]
        for order, cell in zip(ORDERS, await asyncio.gather(*cells), strict=True):
            games = [game for game in cell if game]
            row = f"{loss:3}%  {order:8}  {f'{len(games)}/{len(seeds)}':>6}"
            if games:
                times = [seconds * 1000 for seconds, _ in games]
                datagrams = statistics.mean(sent for _, sent in games)
                row += f"  {statistics.median(times):9.0f}  {max(times):10.0f}  {datagrams:9.0f}"
            rows.append(row)
        print(file=sys.stderr)
    print("\n".join(rows + failures))
    return not failures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loss", type=int, nargs="+", default=[0, 10, 30, 50, 70], metavar="N")
    parser.add_argument("--games", type=int, default=10, help="for each rate and start order")
    parser.add_argument("--seed", type=int, default=1, help="of the first game")
    options = parser.parse_args()
    if options.games < 1 or options.seed < 0 or not all(0 <= n <= 100 for n in options.loss):
        parser.error("--games is 1 or more, --seed 0 or more, and --loss from 0 to 100")
    t3run.binary()
    seeds = range(options.seed, options.seed + options.games)
    sys.exit(0 if asyncio.run(sweep(options.loss, seeds)) else 1)


if __name__ == "__main__":
    main()
