#!/usr/bin/env python3
"""Has python-chess write random games in each of its notations, and two t3 peers replay them.

Every move must be read as the same move, with no rejection, and `san` must be python-chess's.

Usage: notation.py [--games N] [--seed N]    (T3 names the binary)
"""

import argparse
import itertools
import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import chess
import chess.pgn

sys.path.extend(str(Path(__file__).resolve().parents[2] / it) for it in ("scripts", "bench/rigs"))
import t3run

Game = list[chess.Move]
FIGURINES = [str.maketrans("KQRBN", pieces) for pieces in ("♚♛♜♝♞", "♔♕♖♗♘")]
COMMENTS = ["threatens Qh5 (or e4)", "say no; resign # [%clk 0:03:00]", "très fort " * 12]

# Each side reads a file of its own moves.
MOVE_NOTATIONS: dict[str, Callable[[chess.Board, chess.Move], str]] = {
    "SAN": chess.Board.san,
    "LAN": chess.Board.lan,
    "UCI": chess.Board.uci,
    "figurines": lambda board, move: board.san(move).translate(FIGURINES[board.turn]),
}


def random_game(rng: random.Random) -> Game:
    """It ends where t3 ends it, and t3 draws without a claim."""
    board = chess.Board()
    while not (board.is_game_over() or board.is_repetition(3) or board.halfmove_clock >= 100):
        moves = list(board.legal_moves)
        rare = [move for move in moves if board.is_castling(move) or board.is_en_passant(move)]
        board.push(rng.choice(rare if rare and rng.random() < 0.5 else moves))
    return board.move_stack


def positions(game: Game) -> Iterator[tuple[chess.Board, chess.Move]]:
    board = chess.Board()
    for move in game:
        yield board, move
        board.push(move)


def own_moves(games: list[Game], write: Callable[[chess.Board, chess.Move], str]) -> list[str]:
    """A file for each peer, with a line for each game. The peers swap colours each game."""
    files = ["", ""]
    for number, game in enumerate(games):
        written = [write(board, move) for board, move in positions(game)]
        for colour in (0, 1):
            files[(number + colour) % 2] += " ".join(written[colour::2]) + "\n"
    return files


def annotated_pgn(game: Game, rng: random.Random) -> str:
    record = chess.pgn.Game()
    node: chess.pgn.GameNode = record
    for board, move in positions(game):
        parent, node = node, node.add_variation(move)
        if rng.random() < 0.1:
            node.comments = [rng.choice(COMMENTS)]
        if rng.random() < 0.1:
            node.nags.add(rng.randrange(1, 20))
        if rng.random() < 0.05:
            parent.add_variation(rng.choice(list(board.legal_moves)), comment="or (this)")
    return record.accept(chess.pgn.StringExporter(columns=80)) + "\n\n"


def replay(files: list[str], count: int, folder: Path) -> list[list[t3run.Event]]:
    """The events of both peers."""
    peers = []
    for index, (side, text) in enumerate(zip(t3run.pair(), files, strict=True)):
        (folder / f"in{index}").write_text(text, encoding="utf-8")
        command = [t3run.binary(), *f"{side} --json --game chess --games {count}".split()]
        hints = subprocess.DEVNULL
        with open(folder / f"in{index}") as moves, open(folder / f"out{index}", "w") as events:
            peers.append(subprocess.Popen(command, stdin=moves, stdout=events, stderr=hints))
    try:
        for peer in peers:
            peer.wait(timeout=60 + 5 * count)
    finally:
        for peer in peers:
            peer.kill()
    outputs = [(folder / f"out{index}").read_text(encoding="utf-8") for index in (0, 1)]
    return [[json.loads(line) for line in output.splitlines()] for output in outputs]


def first_difference(events: list[t3run.Event], expected: list[tuple[str, str]]) -> str | None:
    for event in events:
        if event["event"] == "rejected":
            return f"rejected {event['input']!r}: {event['reason']}"
    played = [(e["move"].replace(":", ""), e["san"]) for e in events if e["event"] == "move"]
    for index, (got, wanted) in enumerate(itertools.zip_longest(played, expected)):
        if got != wanted:
            return f"move {index} was {got}, not {wanted}"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    games = [random_game(rng) for _ in range(options.games)]
    expected = [(move.uci(), board.san(move)) for game in games for board, move in positions(game)]

    inputs = {name: own_moves(games, write) for name, write in MOVE_NOTATIONS.items()}
    # In these two, both sides read the whole game.
    inputs["numbered SAN"] = ["\n".join(chess.Board().variation_san(game) for game in games)] * 2
    inputs["annotated PGN"] = ["".join(annotated_pgn(game, rng) for game in games)] * 2

    failed = False
    for name, files in inputs.items():
        with tempfile.TemporaryDirectory() as folder:
            sides = replay(files, len(games), Path(folder))
        problems = [problem for side in sides if (problem := first_difference(side, expected))]
        print(f"{name}: {'; '.join(problems) or f'{len(expected)} moves read alike'}", flush=True)
        failed |= bool(problems)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
