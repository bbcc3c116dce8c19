"""Builds the C lab program, correct or with one of the bugs that students' programs have."""

import json
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

SOURCE = Path(__file__).resolve().parent / "checks/lab_program.c"


class Bug(NamedTuple):
    check: str
    right: str
    wrong: str


BUGS = {
    "no test of argc": Bug("arguments", "if (argc != 3)", "if (false)"),
    "goes on after a failed bind": Bug("port-in-use", 'fail("Cannot open the port")', "{}"),
    "ports swapped": Bug("accepts", "4096, ACCEPTOR_PORT = 4097", "4097, ACCEPTOR_PORT = 4096"),
    "silent inviter": Bug("invites", 'printf("Invitation sent\\n");', ""),
    "silent acceptor": Bug("accepts", 'printf("Invitation received\\n");', ""),
    "plays with no invitation": Bug("accepts", "if (accepts) {", "if (accepts) {} else if (0) {"),
    "takes any invitation": Bug("wrong-invitation", 'strcmp(text, "invite") != 0', "false"),
    "the inviter moves first": Bug("first-move", "if (accepts == (", "if (accepts != ("),
    "no NUL": Bug("format", "strlen(text) + 1", "strlen(text)"),
    "sends moves twice": Bug("format", "send_text(text);", "send_text(text), send_text(text);"),
    "A4 lands on B1": Bug("typed-malformed", "move[1] > '3'", "move[1] > '9'"),
    "no test of the length": Bug("typed-malformed", "strlen(move) != 2 || ", ""),
    "never asks again": Bug(
        "typed-taken", "(!add_move(text, mark));", "(add_move(text, mark), 0);"
    ),
    "overwrites a square": Bug("received-taken", "if (*square != '.') return false;", ""),
    "plays on after an illegal move": Bug("received-malformed", 'fail("Your opp', 'puts("Your opp'),
    "misses a diagonal": Bug("win", "n < 8", "n < 7"),
    "two in a row win": Bug("win", "count == 3", "count == 2"),
    "only x can win": Bug("loss", "if (has_won(mark))", "if (has_won('x'))"),
    "no draw": Bug("draw", "moves < 9;", "true;"),
    "no board after a draw": Bug("board", "show_board();", "if (moves < 8) show_board();"),
    "x and o swapped": Bug("marks", "? 'x' : 'o'", "? 'o' : 'x'"),
}


def build(folder: Path, bug: str | None = None) -> Path:
    source, program = SOURCE.read_text(), folder / (bug or "correct")
    if bug:
        assert source.count(BUGS[bug].right) == 1, bug
        source = source.replace(BUGS[bug].right, BUGS[bug].wrong)
    subprocess.run(["cc", "-w", "-x", "c", "-o", program, "-"], input=source, text=True, check=True)
    return program


def results(json_lines: str) -> dict[str, dict[str, str]]:
    """From the output of `t3 check --json`: each program's result for each check."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for event in map(json.loads, json_lines.splitlines()):
        if event["event"] == "check":
            found[event["program"]][event["id"]] = event["result"]
    return found
