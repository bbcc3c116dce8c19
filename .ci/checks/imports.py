#!/usr/bin/env python3
"""Checks the direction of imports in src, and that only a few modules touch the outside world.

Usage: imports.py

It first plants one breach of each rule, so a change that blinds it fails too.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SRC = Path(__file__).resolve().parents[2] / "src"
# A path such as `crate::app::os`, as its names.
Names = tuple[str, ...]

MAY_DO_IO = [
    ("app", "os"),
    ("app", "run"),
    ("app", "cli"),
    ("grader", "cli"),
    ("grader", "files"),
    ("grader", "program"),
    ("grader", "run"),
    ("link", "socket"),
    ("meet", "io"),
    ("meet", "socket"),
    ("main",),
]
MAY_USE_CLAP = [("app", "cli"), ("app", "values"), ("grader", "cli")]
IO = {
    "a socket": r"std::net::(Udp|Tcp|ToSocketAddrs)|(mio|socket2|quinn_udp|mdns_sd|if_addrs)::",
    "a file": r"std::fs\b",
    "the clock": r"std::time::(Instant|SystemTime)|jiff::\w+::now",
    "a process or a thread": r"std::(process|thread|env)\b|signal_hook::",
    "the system": r"(std::os|rustix|libc)\b",
    "stdio": r"std::io::[sS]td(in|out|err)|(e?print(ln)?|dbg)!"
    r"|crossterm::(terminal|event::(read|poll))",
}

COMMENT_OR_LITERAL = re.compile(
    r'//[^\n]*|/\*.*?\*/|\bb?r(#*)".*?"\1|"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])\'', re.DOTALL
)
UNIT_TESTS = re.compile(r"^#\[cfg\(test\)\]\nmod \w+ \{.*?^\}", re.DOTALL | re.MULTILINE)
USE = re.compile(r"\buse\s+([\w:{][^;]*);")
PATH_OR_MACRO = re.compile(r"\b\w+(?:::\w+)+|\b\w+!")

PLANTED = [
    ("app/session/x.rs", "use crate::app::{session, ui::{Output, json}};", "may not import ui"),
    ("app/ui/json/x.rs", "fn f() { super::super::super::os::f() }", "may not import os"),
    ("app/ui/x.rs", "use crate::app; fn f() { app::run::f() }", "may not import run"),
    ("app/unlisted.rs", "", "not in the table"),
    ("app/run/x.rs", "use crate::grader::judge;", "import the grader"),
    ("grader/x.rs", "use crate::app::cli;", "may not import cli"),
    ("link/x.rs", "use crate::app::ui;", "the library"),
    ("app/protocol/lab/x.rs", "use super::super::peer::Peer;", "the protocol peer"),
    ("app/protocol/x.rs", "use crate::app::protocol::lab;", "the protocol lab"),
    ("app/run/x.rs", "#[derive(clap::Args)] struct S;", "clap"),
    ("link/x.rs", "use std::net::{SocketAddr, UdpSocket as S};", "a socket"),
    ("app/server/x.rs", "use std::fs;", "a file"),
    ("game/x.rs", "use std::time; fn f() { time::Instant::now(); }", "the clock"),
    ("app/protocol/x.rs", "fn f() { std::process::exit(1) }", "a process"),
    ("app/faults/x.rs", "use std::os::fd::AsFd;", "the system"),
    ("app/ui/x.rs", "use std::io::{self, Write}; fn f() { io::stdout(); }", "stdio"),
    ("app/ui/x.rs", 'fn f() { g(\'"\', "//"); eprintln!("x"); }', "stdio"),
]


def module_of(file: str) -> Names:
    names = Path(file).with_suffix("").parts
    return names[:-1] if names[-1] in ("mod", "lib") else names


def imports_in(tree: str) -> Iterator[tuple[str, Names]]:
    """Each name that a `use` brings in, and its path. `a::{b, c as d}` gives b and d."""
    prefixes: list[Names] = [()]
    for text, delimiter in re.findall(r"([^{},]*)([{},]|$)", tree):
        path, _, alias = text.strip().partition(" as ")
        names = prefixes[-1] + tuple(filter(None, path.split("::")))
        if delimiter == "{":
            prefixes.append(names)
        elif path:
            names = names[:-1] if names[-1] in ("self", "*") else names
            yield alias or names[-1], names
        if delimiter == "}":
            prefixes.pop()


def paths_in(module: Names, source: str) -> Iterator[Names]:
    """Every path and macro that the code names. Our own paths start with `crate`."""
    code = UNIT_TESTS.sub("", COMMENT_OR_LITERAL.sub("", source))
    imports = [found for tree in USE.findall(code) for found in imports_in(tree)]
    paths = [names for _, names in imports]
    for text in PATH_OR_MACRO.findall(USE.sub("", code)):
        first, *rest = text.split("::")
        paths.append((*dict(imports).get(first, (first,)), *rest))
    for names in paths:
        if supers := names.count("super"):
            yield ("crate", *module[:-supers], *names[supers:])
        else:
            yield names


def read_layers() -> dict[str, int]:
    """The row that each module has in the table of src/app/mod.rs."""
    rows = re.findall(r"^//! \|([^|]*)\|", (SRC / "app/mod.rs").read_text(), re.MULTILINE)
    return {name: at for at, row in enumerate(rows) for name in re.findall(r"`(\w+)`", row)}


def protocol_of(module: Names) -> str | None:
    """Each folder in app/protocol is a protocol."""
    if module[:2] != ("app", "protocol") or len(module) < 3:
        return None
    return module[2] if SRC.joinpath(*module[:3]).is_dir() else None


def wrong_direction(module: Names, target: Names, layers: dict[str, int]) -> str | None:
    if target[:1] == ("grader",) and module[:1] != ("grader",) and module[:2] != ("app", "cli"):
        return "only the command line may import the grader"
    if target[:1] != ("app",):
        return None
    if module[:1] == ("grader",):
        return "the grader may not import cli" if target[1:2] == ("cli",) else None
    if module[:1] != ("app",):
        return "the library may not import the program"
    if len(module) > 1 and len(target) > 1 and module[1] != target[1]:
        is_above = layers.get(target[1], len(layers)) < layers.get(module[1], 0)
        return None if is_above else f"{module[1]} may not import {target[1]}"
    if (
        module[:2] == ("app", "protocol")
        and module[2:]
        and protocol_of(target) not in (None, protocol_of(module))
    ):
        return f"{module[:3][-1]} may not import the protocol {target[2]}"
    return None


def breaches(file: str, source: str, layers: dict[str, int]) -> Iterator[str]:
    module = module_of(file)
    if module[:1] == ("app",) and len(module) > 1 and module[1] not in layers:
        yield f"{module[1]} is not in the table in src/app/mod.rs"
        return
    may_do_io = any(module[: len(allowed)] == allowed for allowed in MAY_DO_IO)
    for names in sorted(set(paths_in(module, source))):
        path = "::".join(names)
        if names[0] == "crate" and (why := wrong_direction(module, names[1:], layers)):
            yield f"{path}: {why}"
        if re.match(r"clap\w*::", path) and module[:2] not in MAY_USE_CLAP:
            yield f"{path}: only a command line may use clap"
        for thing, pattern in IO.items():
            if not may_do_io and re.match(pattern, path):
                yield f"{path}: a state machine may not touch {thing}"


def main() -> None:
    layers = read_layers()
    for file, source, expected in PLANTED:
        if not any(expected in breach for breach in breaches(file, source, layers)):
            sys.exit(f"FAILED: this check did not notice `{source}` in {file}")
    files = sorted(str(path.relative_to(SRC)) for path in SRC.rglob("*.rs"))
    found = [
        f"FAILED: src/{file}: {breach}"
        for file in files
        for breach in breaches(file, (SRC / file).read_text(), layers)
    ]
    if found:
        sys.exit("\n".join(found))
    print(f"ok: {len(files)} files keep the rules, and {len(PLANTED)} planted breaches were caught")


if __name__ == "__main__":
    main()
