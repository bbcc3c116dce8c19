#!/usr/bin/env python3
"""Plays t3 with the link of examples/peer.py, which was written from PROTOCOL.md alone.

Usage: spec_peer.py PATH_TO_T3

It shares no code with t3, so a disagreement means that t3 and the document have drifted apart.
"""

import json
import random
import select
import socket
import struct
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "examples"))
import peer
from peer import ACCEPT, FIRST_FLAG, HEADER, HELLO, LINES, MOVE, QUIT, RESIGN, SQUARES

HOST = "127.0.0.1"
DEADLINE_SECONDS = 10
OPPOSITE = {"win": "loss", "loss": "win", "draw": "draw"}


@dataclass(frozen=True)
class Case:
    name: str
    we_call: bool = True
    t3_calls: bool = False
    loss: str = "0%"
    games: int = 1
    resign: str = ""  # "in turn" or "out of turn", in the first game


CASES = [
    Case("we call"),
    Case("t3 calls", we_call=False, t3_calls=True),
    Case("both call", t3_calls=True),
    Case("we call, 30% loss", loss="30%"),
    Case("t3 calls, 30% loss", we_call=False, t3_calls=True, loss="30%"),
    Case("both call, 30% loss", t3_calls=True, loss="30%"),
    Case("series of 2", games=2),
    Case("we resign in turn", resign="in turn"),
    Case("we resign out of turn", resign="out of turn"),
    Case("we resign out of turn, series of 2", resign="out of turn", games=2),
]


class Disagreement(Exception):
    """t3 did something other than what the document says."""


def expect(condition: bool, complaint: str) -> None:
    if not condition:
        raise Disagreement(complaint)


class Link(peer.Link):
    """Also checks each of t3's packets, and waits for one message at a time."""

    def __init__(self, sock: socket.socket, t3: tuple[str, int], calls: bool) -> None:
        super().__init__(sock, t3, calls)
        self.messages_read = 0
        self.deadline = time.monotonic() + DEADLINE_SECONDS

    def on_packet(self, body: bytes) -> None:
        flags, _id, number, _echo, ack, _loss = HEADER.unpack_from(body)
        expect(number not in self.numbers_seen, f"packet number {number} was used again")
        expect(ack <= len(self.outbox), "an ack covers more than was sent")
        super().on_packet(body)
        agree = not self.connected or self.first != bool(flags & FIRST_FLAG)
        expect(agree, "the sides disagree on who is first")

    def step(self) -> None:
        expect(time.monotonic() < self.deadline, "timed out")
        if select.select([self.sock], [], [], self.repeat())[0]:
            self.receive()

    def next_message(self) -> bytes:
        while self.messages_read == len(self.inbox):
            expect(not self.close_received, "t3 closed in the middle of a game")
            self.step()
        message = self.inbox[self.messages_read]
        self.messages_read += 1
        expect(message[0] != QUIT, f"t3 quit: {message[2:]!r}")
        return message

    def close(self) -> None:
        self.closing = True
        self.ask_now()
        while not self.is_finished():
            self.step()


def board_result(moves: list[str], we_are_x: bool) -> str | None:
    for is_x, squares in ((True, set(moves[0::2])), (False, set(moves[1::2]))):
        if any(line <= squares for line in LINES):
            return "win" if is_x == we_are_x else "loss"
    return "draw" if len(moves) == len(SQUARES) else None


def play_game(link: Link, finished: int, resign: str, rng: random.Random) -> tuple[str, list[str]]:
    we_are_x = link.first == (finished % 2 == 0)
    moves: list[str] = []
    while (result := board_result(moves, we_are_x)) is None:
        our_turn = we_are_x == (len(moves) % 2 == 0)
        # Out of turn as X, the resignation shares a packet with our move. As O, it crosses t3's.
        resigning = resign == ("in turn" if our_turn else "out of turn")
        if resigning:
            link.send(struct.pack(">BIH", RESIGN, finished, len(moves)))
            if our_turn:
                return "loss", moves
        free = [square for square in SQUARES if square not in moves]
        move_prefix = struct.pack(">BH", MOVE, len(moves) + 1)
        if our_turn:
            moves.append(rng.choice(free))
            link.send(move_prefix + moves[-1].encode())
            continue
        message = link.next_message()
        if resigning and message.startswith(struct.pack(">BI", ACCEPT, finished)):
            return "loss", moves
        square = message[3:].decode(errors="replace")
        expect(message.startswith(move_prefix) and square in free, f"bad move {message!r}")
        moves.append(square)
        if resigning:
            return board_result(moves, we_are_x) or "loss", moves
    return result, moves


def play_series(link: Link, case: Case, rng: random.Random) -> list[tuple[str, list[str]]]:
    hello = struct.pack(">BI", HELLO, case.games) + b"\x09tictactoe"
    link.send(hello + b"\x04spec" + b"\x00")  # Our name, and no game in progress.
    expect(link.next_message().startswith(hello), "t3's hello names another game or series")
    games = [play_game(link, n, "" if n else case.resign, rng) for n in range(case.games)]
    link.close()
    return games


def run_case(t3_path: str, case: Case, as_x: bool, seed: int) -> str:
    # The seed fixes our choices and the losses. The moves of the bot vary, and any legal ones pass.
    rng = random.Random(seed)
    with socket.socket(type=socket.SOCK_DGRAM) as a, socket.socket(type=socket.SOCK_DGRAM) as b:
        a.bind((HOST, 0))
        b.bind((HOST, 0))
        # The IPs are equal, so whoever gets the higher port is X.
        ours, spare = sorted((a, b), key=lambda sock: sock.getsockname()[1], reverse=as_x)
        t3_port = spare.getsockname()[1]
        spare.close()
        command = [t3_path, "--json", "--bot=random", "--bind", HOST, "--port", str(t3_port)]
        command += ["--games", str(case.games), "--loss", case.loss, "--seed", str(seed)]
        command += ["--timeout", str(DEADLINE_SECONDS)]
        command += [f"{HOST}:{ours.getsockname()[1]}" if case.t3_calls else "--listen"]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe) as t3:
            try:
                # Its first event means that it is bound, so our first sync-1 is not wasted.
                assert t3.stdout
                expect(bool(select.select([t3.stdout], [], [], DEADLINE_SECONDS)[0]), "no start")
                link = Link(ours, (HOST, t3_port), case.we_call)
                games = play_series(link, case, rng)
                output, errors = t3.communicate(timeout=DEADLINE_SECONDS)
            finally:
                t3.kill()
    expect(t3.returncode == 0, f"t3 exited with {t3.returncode}: {errors!r}")
    expect(link.first == as_x, "the side with the higher port is not X")
    events = [json.loads(line) for line in output.splitlines()]
    stats = [event for event in events if event["event"] == "stats"]
    expect(bool(stats) and stats[-1]["confirmed"] is True, f"not confirmed: {stats}")
    theirs = [(event["result"], event["moves"]) for event in events if event["event"] == "end"]
    mirrored = [(OPPOSITE[result], moves) for result, moves in games]
    expect(theirs == mirrored, f"we have {games}, and t3 has {theirs}")
    return ", ".join(f"{result} [{' '.join(moves)}]" for result, moves in games)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit("usage: spec_peer.py PATH_TO_T3")
    for seed, (case, mark) in enumerate((case, mark) for case in CASES for mark in "XO"):
        try:
            summary = run_case(sys.argv[1], case, mark == "X", seed)
        except (Disagreement, OSError, subprocess.TimeoutExpired) as error:
            # Going on could cost a whole deadline for each case that is left.
            sys.exit(f"FAIL {case.name}, as {mark}: {error}")
        print(f"ok   {case.name}, as {mark}: {summary}", flush=True)


if __name__ == "__main__":
    main()
