#!/usr/bin/env python3
"""Plays part of a real game in tmux, and prints the full screen as SVG.

Usage: screenshot.py > docs/screen.svg
"""

import html
import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

sys.path.extend(str(Path(__file__).resolve().parents[1] / it) for it in ("scripts", "bench/rigs"))
import t3run

COLUMNS, ROWS = 80, 24
WIDTH, HEIGHT, MARGIN = 9, 18, 12
GROUND, INK = "#1b1e24", "#d8dee9"
RED_AND_GREEN = {1: "#ff6b6b", 2: "#8fd18a"}
# Drawn as shapes, so that they join up in any font: left, top, width and height within a cell.
SHAPES = {
    "█": [(0, 0, 9, 18)],
    "▀": [(0, 0, 9, 9)],
    "▄": [(0, 9, 9, 9)],
    "─": [(0, 8, 9, 1)],
    "│": [(4, 0, 1, 18)],
    "┼": [(0, 8, 9, 1), (4, 0, 1, 18)],
}


@dataclass(frozen=True)
class Pen:
    ink: str = INK
    ground: str | None = None
    bold: bool = False
    dim: bool = False
    reverse: bool = False


def colour(index: int) -> str:
    """One of the terminal's 256 colours."""
    if index < 16:
        return RED_AND_GREEN[index]
    levels = [0, 95, 135, 175, 215, 255]
    cube = [levels[(index - 16) // step % 6] for step in (36, 6, 1)]
    return "#" + bytes(cube if index < 232 else [8 + 10 * (index - 232)] * 3).hex()


def changed(pen: Pen, codes: Iterator[int]) -> Pen:
    for code in codes:
        if code == 0:
            pen = Pen()
        elif code in (1, 2):
            pen = replace(pen, bold=code == 1, dim=code == 2)
        elif code == 7:
            pen = replace(pen, reverse=True)
        elif code in (38, 48):
            next(codes)
            chosen = colour(next(codes))
            pen = replace(pen, ink=chosen) if code == 38 else replace(pen, ground=chosen)
        elif code in (39, 49):
            pen = replace(pen, ink=INK) if code == 39 else replace(pen, ground=None)
    return pen


def run_of_text(text: str, column: int, row: int, pen: Pen) -> Iterator[str]:
    x, y = MARGIN + column * WIDTH, MARGIN + row * HEIGHT
    if pen.reverse:
        pen = replace(pen, ink=pen.ground or GROUND, ground=pen.ink)
    paint = f'fill="{pen.ink}"' + (' opacity=".55"' if pen.dim else "")
    if pen.ground:
        box = f"M{x} {y}h{len(text) * WIDTH}v{HEIGHT}H{x}z"
        yield f'<path d="{box}" fill="{pen.ground}" shape-rendering="crispEdges"/>'
    outline = "".join(
        f"M{x + index * WIDTH + left} {y + top}h{across}v{down}h-{across}z"
        for index, letter in enumerate(text)
        for left, top, across, down in SHAPES.get(letter, [])
    )
    if outline:
        yield f'<path d="{outline}" {paint} shape-rendering="crispEdges"/>'
    for word in re.finditer(f"[^ {''.join(SHAPES)}]+", text):
        weight = ' font-weight="bold"' if pen.bold else ""
        place = f'x="{x + word.start() * WIDTH}" y="{y + 14}"'
        yield f"<text {place} {paint}{weight}>{html.escape(word[0])}</text>"


def svg(capture: str) -> Iterator[str]:
    size = f"{COLUMNS * WIDTH + 2 * MARGIN} {ROWS * HEIGHT + 2 * MARGIN}"
    font = 'font-family="DejaVu Sans Mono,Menlo,monospace" font-size="15"'
    yield f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {size}" {font}>'
    yield f'<rect width="100%" height="100%" rx="8" fill="{GROUND}"/>'
    pen = Pen()
    for row, line in enumerate(capture.splitlines()):
        column = 0
        for codes, text in re.findall(r"\x1b\[([\d;]*)m|([^\x1b]+)", line):
            if text:
                yield "".join(run_of_text(text, column, row, pen))
                column += len(text)
            else:
                pen = changed(pen, (int(code or 0) for code in codes.split(";")))
    yield "</svg>"


def tmux(*arguments: str) -> str:
    command = ["tmux", "-u", "-f", os.devnull, "-L", f"t3-{os.getpid()}", *arguments]
    return subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout


def main() -> None:
    flags = "solo --tui --name Ada --games 3 --loss 40% --delay 25ms --seed 3 --no-save"
    command = f"NO_COLOR= {shlex.quote(t3run.binary())} {flags}"
    tmux("new-session", "-d", "-x", str(COLUMNS), "-y", str(ROWS), command)
    try:
        time.sleep(1)
        for keys in (["b2"], ["c1"], ["Up"]):
            tmux("send-keys", *keys)
            time.sleep(0.6)
        print("\n".join(filter(None, svg(tmux("capture-pane", "-p", "-e", "-N")))))
    finally:
        tmux("kill-server")


if __name__ == "__main__":
    main()
