#!/usr/bin/env python3
"""Play tic-tac-toe against t3 with a peer written from PROTOCOL.md alone.

Usage: spec_peer.py PATH_TO_T3

It shares no code with t3, so a disagreement means that t3 and the document have drifted apart.
It leaves out resuming, roaming and secrets, and expects one caller, over IPv4.
"""

import json
import random
import select
import socket
import struct
import subprocess
import sys
import time
import zlib
from dataclasses import dataclass

HOST = "127.0.0.1"
REPEAT_SECONDS, LINGER_SECONDS, DEADLINE_SECONDS = 0.1, 2, 10
SYNC_1, SYNC_2 = b"T3\x01\x01", b"T3\x01\x02"
PACKET_FLAG, FIRST_FLAG = 0x80, 0x40
HEADER = struct.Struct(">BIIHHB")  # flags and kind, connection id, number, echo, ack, loss
ACK, PING, DATA, CLOSE = range(4)
HELLO, HISTORY, MOVE, RESIGN, ACCEPT, QUIT = range(1, 7)
SQUARES = [row + column for row in "ABC" for column in "123"]
LINES = [{square for square in SQUARES if label in square} for label in "ABC123"]
LINES += [{"A1", "B2", "C3"}, {"A3", "B2", "C1"}]
OPPOSITE = {"win": "loss", "loss": "win", "draw": "draw"}

Address = tuple[str, int]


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


def connection_id(sender_nonce: bytes, receiver_nonce: bytes) -> int:
    return int.from_bytes(receiver_nonce[:4]) ^ int.from_bytes(sender_nonce[4:])


def claim_about(address: Address) -> bytes:
    """Family, IP and port: as bytes, these sort in the order that decides who is first."""
    return b"\x04" + socket.inet_aton(address[0]) + address[1].to_bytes(2)


class Link:
    """Delivers messages exactly once and in order, by repeating everything every 100 ms."""

    def __init__(self, sock: socket.socket, callee: Address | None, nonce: bytes) -> None:
        self.sock, self.peer, self.nonce, self.peer_nonce = sock, callee, nonce, b""
        self.calling = callee is not None
        self.connected = self.first = self.closing = self.close_sent = self.close_received = False
        self.syncs_sent = self.packets_sent = 0
        self.numbers_seen = {0}
        # These games are far too short for a 16-bit number to wrap, so the lists are never cut.
        self.outbox: list[bytes] = []
        self.inbox: list[bytes] = []
        self.acknowledged = self.messages_read = 0
        self.next_repeat = self.last_arrival = time.monotonic()
        self.deadline = time.monotonic() + DEADLINE_SECONDS

    def transmit(self, body: bytes) -> None:
        assert self.peer
        self.sock.sendto(body + zlib.crc32(body).to_bytes(4), self.peer)

    def send_sync(self, prefix: bytes) -> None:
        assert self.peer
        answer = self.peer_nonce + claim_about(self.peer) if prefix == SYNC_2 else b""
        self.transmit(prefix + self.nonce + bytes([self.syncs_sent % 256]) + answer)
        self.syncs_sent += 1

    def send_packet(self) -> None:
        """Every kind carries the ack, so this serves as the answer to anything."""
        kind, content = ACK, b""
        if pending := self.outbox[self.acknowledged :]:
            framed = b"".join(len(message).to_bytes(2) + message for message in pending)
            kind, content = DATA, self.acknowledged.to_bytes(2) + framed
        elif self.closing:
            kind, self.close_sent = CLOSE, True
        self.packets_sent += 1
        flags = PACKET_FLAG | (FIRST_FLAG if self.first else 0) | kind
        our_id, echo = connection_id(self.nonce, self.peer_nonce), max(self.numbers_seen)
        header = HEADER.pack(flags, our_id, self.packets_sent, echo, len(self.inbox), 0)
        self.transmit(header + content)

    def on_sync(self, body: bytes, source: Address) -> None:
        if self.connected:
            return  # A late copy: our packets stand in for a lost sync-2.
        if body.startswith(SYNC_1):
            self.peer, self.peer_nonce = source, body[4:12]
            self.send_sync(SYNC_2)
            return
        expect(body.startswith(SYNC_2) and body[13:21] == self.nonce, f"got {body.hex()}")
        answered = bool(self.peer_nonce)
        self.peer, self.peer_nonce, self.connected = source, body[4:12], True
        self.first = (body[21:28], self.nonce) > (claim_about(source), self.peer_nonce)
        if not answered:
            self.send_sync(SYNC_2)

    def on_packet(self, body: bytes) -> None:
        flags, their_id, number, _echo, ack, _loss = HEADER.unpack_from(body)
        if not self.peer_nonce or their_id != connection_id(self.peer_nonce, self.nonce):
            return  # It may have overtaken the sync-2, and will be repeated.
        if not self.connected:
            self.connected, self.first = True, not flags & FIRST_FLAG
        expect(self.first != bool(flags & FIRST_FLAG), "the sides disagree on who is first")
        expect(number not in self.numbers_seen, f"packet number {number} was used again")
        expect(ack <= len(self.outbox), "an ack covers more than was sent")
        self.numbers_seen.add(number)
        self.acknowledged = max(self.acknowledged, ack)
        kind, content = flags & 0x0F, body[HEADER.size :]
        if kind == DATA:
            sequence, rest = int.from_bytes(content[:2]), content[2:]
            while rest:
                end = 2 + int.from_bytes(rest[:2])
                if sequence == len(self.inbox):
                    self.inbox.append(rest[2:end])
                sequence, rest = sequence + 1, rest[end:]
        elif kind == CLOSE:
            self.closing = self.close_received = True
        if kind != ACK:
            self.send_packet()

    def step(self) -> None:
        """Repeat what is due, then handle at most one datagram."""
        now = time.monotonic()
        expect(now < self.deadline, "timed out")
        if now >= self.next_repeat:
            self.next_repeat = now + REPEAT_SECONDS
            if self.connected and (self.closing or self.acknowledged < len(self.outbox)):
                self.send_packet()
            elif self.calling and not self.connected:
                self.send_sync(SYNC_1)
        if select.select([self.sock], [], [], self.next_repeat - now)[0]:
            datagram, source = self.sock.recvfrom(2048)
            body, self.last_arrival = datagram[:-4], time.monotonic()
            expect(zlib.crc32(body).to_bytes(4) == datagram[-4:], "wrong checksum")
            if body[0] & PACKET_FLAG:
                self.on_packet(body)
            else:
                self.on_sync(body, source)

    def send(self, message: bytes) -> None:
        self.outbox.append(message)
        self.next_repeat = 0  # Due at the next step, so messages queued together share a packet.

    def receive(self) -> bytes:
        while self.messages_read == len(self.inbox):
            expect(not self.close_received, "t3 closed in the middle of a game")
            self.step()
        message = self.inbox[self.messages_read]
        self.messages_read += 1
        expect(message[0] != QUIT, f"t3 quit: {message[2:]!r}")
        return message

    def close(self) -> None:
        self.closing, self.next_repeat = True, 0
        while not (self.close_sent and self.close_received):
            if self.close_sent and time.monotonic() - self.last_arrival > LINGER_SECONDS:
                return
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
        message = link.receive()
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
    expect(link.receive().startswith(hello), "t3's hello names another game or series")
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
                link = Link(ours, (HOST, t3_port) if case.we_call else None, rng.randbytes(8))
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
