"""Builds the C lab program, as it is, with a bug that students have, or in an unusual style."""

import json
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

SOURCE = Path(__file__).resolve().parent / "lab_program.c"


class Bug(NamedTuple):
    check: str
    right: str
    wrong: str


WINNER = 'printf("%c won\\n", mark);'
BUGS = {
    "no test of argc": Bug("arguments", "if (argc != 3)", "if (false)"),
    "goes on after a failed bind": Bug("port-in-use", 'fail("Cannot open the port")', "{}"),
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
    "takes extra arguments": Bug("arguments", "argc != 3", "argc < 3"),
    "takes any role": Bug("arguments", '!accepts && strcmp(argv[2], "invite") != 0', "false"),
    "hides a failed bind": Bug("port-in-use", 'fail("Cannot open the port")', "exit(1)"),
    "ports of its own": Bug("accepts", "4096, ACCEPTOR_PORT = 4097", "5000, ACCEPTOR_PORT = 5001"),
    "ignores REMOTE_IP": Bug("invites", "inet_addr(argv[1])", 'inet_addr("127.0.0.1")'),
    "invites twice": Bug("invites", 'send_text("invite");', 'TWICE(send_text("invite"));'),
    "invites in capitals": Bug("invites", 'send_text("invite")', 'send_text("INVITE")'),
    "no room for the NUL": Bug(
        "accepts",
        "receive_text(text);\n        if",
        'strcpy(text, "garbage"), read(listener, text, 6); if',
    ),
    "never accepts": Bug(
        "accepts", 'printf("Invitation received\\n");', "for (;;) puts(text), receive_text(text);"
    ),
    "answers the invitation": Bug(
        "accepts", 'printf("Invitation received', 'send_text("ok"), printf("Invitation received'
    ),
    "sends its whole buffer": Bug("format", "strlen(text) + 1", "7"),
    "exits on a taken square": Bug(
        "typed-taken", "if (*square != '.') return false;", "if (*square != '.') fail(\"Taken\");"
    ),
    "keeps its winning move": Bug(
        "win", "send_text(text);", "if (!has_won(mark)) send_text(text);"
    ),
    "keeps the ninth move": Bug("draw", "send_text(text);", "if (moves < 8) send_text(text);"),
    "a draw after eight moves": Bug("draw", "moves < 9;", "moves < 8;"),
    "crashes while printing": Bug("draw", 'printf("The game was a draw\\n");', "puts((char *)1);"),
    "no board": Bug("board", "show_board();", ""),
    "column 1 on top": Bug("board", "board[i], i % 3", "board[i % 3 * 3 + i / 3], i % 3"),
    "row C on top": Bug("board", "board[i], i % 3", "board[6 - i / 3 * 3 + i % 3], i % 3"),
    "column 3 on the left": Bug("board", "board[i], i % 3", "board[i + 2 - i % 3 * 2], i % 3"),
    "no winner announced": Bug("result", WINNER, 'puts("Game over");'),
    "no draw announced": Bug("result", 'printf("The game was a draw\\n");', ""),
    "one mark for both": Bug("marks", "board[i], i % 3", "board[i] == '.' ? '.' : 'x', i % 3"),
    "tells the loser it won": Bug("result", WINNER, 'puts("You won!");'),
    "names the loser": Bug("result", WINNER, "printf(\"%c won\\n\", 'x' + 'o' - mark);"),
    "a win on move nine is a draw": Bug(
        "result", "if (has_won(mark))", "if (moves < 8 && has_won(mark))"
    ),
}

DEAD_DRAW = """if (moves == 7 && !has_won(mark)) {
    char *last = memchr(board, '.', 9);
    *last = 'x';
    bool is_open = has_won('x');
    *last = '.';
    if (!is_open) break;
} if (has_won(mark))"""
DRAW = 'printf("The game was a draw\\n");'
AGAIN = 'printf("Play again? (y/n) "); scanf("%99s", text);'
RECEIVE = "recv(listener, text, 99, 0);"

# Correct programs that meet a requirement in an unusual way: each text, and what replaces it.
STYLES = {
    "has the ports the other way round": {
        "4096, ACCEPTOR_PORT = 4097": "4097, ACCEPTOR_PORT = 4096"
    },
    "calls a draw early": {"if (has_won(mark))": DEAD_DRAW},
    "calls a draw early and lingers": {"if (has_won(mark))": DEAD_DRAW, DRAW: DRAW + "sleep(1);"},
    "calls a draw early and asks": {"if (has_won(mark))": DEAD_DRAW, DRAW: DRAW + AGAIN},
    "says press Enter at each move": {"Enter your move (%c): ": "Pick one (%c) and press Enter: "},
    "reads with fgets": {
        'scanf("%99s", text) != 1': '!fgets(text, 99, stdin) || (text[strcspn(text, "\\n")] = 0)'
    },
    "exits 0 on an error": {"exit(EXIT_FAILURE)": "exit(0)"},
    "complains on stderr": {'printf("%s\\n", why)': "perror(why)"},
    "sends from its own port": {
        "socket(AF_INET, SOCK_DGRAM, 0);\n    sendto": "dup(listener); sendto"
    },
    "polls its socket": {
        RECEIVE: "while (recv(listener, text, 99, MSG_DONTWAIT) < 0) usleep(999);"
    },
    "starts slowly": {"char text[100];\n    if": "char text[100]; usleep(300000); if"},
    "draws in capitals": {"board[i], i % 3": "board[i] == '.' ? '_' : board[i] - 32, i % 3"},
    "clears the screen": {"show_board();": 'printf("\\033[2J\\033[H"); show_board();'},
    "shows the board twice": {"show_board();": "TWICE(show_board());"},
    "prints a lot": {
        "show_board();": 'for (int n = 0; n < 2000; n++) printf("trace %d\\n", n); show_board();'
    },
    "speaks to its player": {WINNER: 'puts(accepts == (mark == \'x\') ? "You win" : "You lose");'},
    "names both players": {WINNER: "printf(\"%c wins, %c loses\", mark, 'x' + 'o' - mark);"},
    "says nobody won": {DRAW: 'puts("Nobody wins this time.");'},
}


def source(name: str | None = None) -> str:
    """The program with this bug, or in this style."""
    text = SOURCE.read_text()
    changes = {BUGS[name].right: BUGS[name].wrong} if name in BUGS else STYLES.get(name or "", {})
    for old, new in changes.items():
        assert text.count(old) == 1, (name, old)
        text = text.replace(old, new)
    return "#define TWICE(call) call, call\n" + text


def build(folder: Path, name: str | None = None) -> Path:
    program = folder / (name or "correct")
    command = ["cc", "-w", "-x", "c", "-o", str(program), "-"]
    subprocess.run(command, input=source(name), text=True, check=True)
    return program


def results(json_lines: str) -> dict[str, dict[str, str]]:
    """From the output of `t3 check --json`: each program's result for each check."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for event in map(json.loads, json_lines.splitlines()):
        if event["event"] == "check":
            found[event["program"]][event["id"]] = event["result"]
    return found
