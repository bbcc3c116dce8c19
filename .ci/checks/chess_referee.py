"""Holds the chess referee to PyPI's chess package, and plays Stockfish.

Usage: chess_referee.py PATH_TO_T3 PATH_TO_STOCKFISH
"""

import contextlib
import json
import random
import socket
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import chess
import chess.pgn

GAMES = 60
NAMES = ['Ada "the first" \\', "Zoë [x]"]
RESULTS = {"0": "1-0", "1": "0-1", "2": "1/2-1/2"}


def check(found: object, expected: object, *context: object) -> None:
    if found != expected:
        place = "\n".join(map(str, context))
        sys.exit(f"FAILED: {found!r} in place of {expected!r} at\n{place}")


class Client:
    def __init__(self, port: int, name: str) -> None:
        with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
            self.stream = connection.makefile("rw", encoding="utf-8", newline="\n")
        self.colour = self.ask(name)

    def read(self) -> str:
        return self.stream.readline().rstrip("\n")

    def ask(self, line: str) -> str:
        print(line, file=self.stream, flush=True)
        return self.read()


def written(move: chess.Move) -> str:
    return f"{move.uci()[:2]}:{move.uci()[2:]}"


def ending(board: chess.Board) -> tuple[str, str] | None:
    """The winner's number and the reason. The draws that would need a claim are automatic."""
    if board.is_checkmate():
        return str(int(board.turn == chess.WHITE)), "checkmate"
    draws = {
        "stalemate": board.is_stalemate(),
        "insufficient material": board.is_insufficient_material(),
        "fifty-move rule": board.halfmove_clock >= 100,
        "threefold repetition": board.is_repetition(3),
    }
    return next((("2", reason) for reason, holds in draws.items() if holds), None)


def illegal_tries(board: chess.Board, dice: random.Random) -> list[chess.Move]:
    """Moves that only check forbids, castlings, and a few at random."""
    own = list(chess.SquareSet(board.occupied_co[board.turn]))
    tries = [chess.Move(dice.choice(own), dice.choice(chess.SQUARES)) for _ in range(3)]
    tries += [chess.Move.from_uci(text) for text in ("e1g1", "e1c1", "e8g8", "e8c8")]
    tries += board.pseudo_legal_moves
    legal = {move.uci()[:4] for move in board.legal_moves}
    return [move for move in tries if move and move.uci()[:4] not in legal]


def play(clients: list[Client], dice: random.Random) -> chess.Board:
    """With one client, the server plays black."""
    board = chess.Board()
    while not (end := ending(board)):
        turn = int(board.turn == chess.BLACK)
        check([client.read() for client in clients], [str(turn)] * len(clients), board)
        if turn == len(clients):
            board.push_uci(clients[0].read().replace(":", ""))
            continue
        mover = clients[turn]
        for move in illegal_tries(board, dice):
            check([mover.ask(written(move)), mover.read()], ["1", str(turn)], board, move)
        moves = list(board.legal_moves)
        rare = [move for move in moves if board.is_castling(move) or board.is_en_passant(move)]
        move = dice.choice(rare or moves)
        check(mover.ask(written(move)), "0", board, move)
        for other in clients[:turn] + clients[turn + 1 :]:
            check(other.read(), written(move), board)
        board.push(move)
    for client in clients:
        check(client.stream.read(), f"{end[0]}\n", board)
        client.stream.close()
    return board


@contextlib.contextmanager
def serve(*flags: str) -> Iterator[int]:
    command = [sys.argv[1], "serve", "--json", "--bind=127.0.0.1", "--chess=0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as server:
        try:
            assert server.stdout
            yield int(json.loads(server.stdout.readline())["address"].split(":")[1])
        finally:
            server.terminate()
            # An engine that failed would be replaced by the built-in player, with a warning.
            check(server.communicate()[1], b"", "the server's warnings")


def check_pgn(path: Path, boards: list[chess.Board]) -> None:
    with path.open(encoding="utf-8") as file:
        for board in boards:
            game, end = chess.pgn.read_game(file), ending(board)
            assert game and end
            check((game.errors, list(game.mainline_moves())), ([], board.move_stack), game)
            check((game.headers["Result"], game.end().comments), (RESULTS[end[0]], [end[1]]), game)
            check([game.headers["White"], game.headers["Black"]], NAMES, game)


def main() -> None:
    dice = random.Random(1)
    with tempfile.TemporaryDirectory() as folder:
        pgn = Path(folder) / "games.pgn"
        with serve(f"--pgn={pgn}") as port:
            boards = [play([Client(port, name) for name in NAMES], dice) for _ in range(GAMES)]
        check_pgn(pgn, boards)
    reasons = Counter(end[1] for end in map(ending, boards) if end)
    print(f"ok: {sum(board.ply() for board in boards)} moves agree; endings: {dict(reasons)}")

    with serve("--bot-after=0", f"--engine={sys.argv[2]}", "--engine-time=20ms") as port:
        board = play([Client(port, "dice")], dice)
    check(ending(board), ("1", "checkmate"), board)
    print(f"ok: Stockfish mates a random mover in {board.fullmove_number - 1} moves")


if __name__ == "__main__":
    main()
