#!/usr/bin/env python3
"""Tries the grader on programs and readers that are not Rust, and as other users would run it.

Usage: grader.py PATH_TO_T3

It needs cc, junitparser and root, which it uses to become an ordinary user.
"""

import csv
import json
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from junitparser import JUnitXml

ROOT = Path(__file__).resolve().parents[2]
sys.path.extend(str(Path(__file__).resolve().parents[2] / it) for it in ("scripts", "bench/rigs"))
from lab_bugs import BUGS, STYLES, build, results, source  # noqa: E402
from lab_class import make_class, mistakes, run_grader  # noqa: E402

AS_NOBODY = ["setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups"]
# The limit belongs to the new user namespace, so the machine's own stays as it is.
REFUSE = 'ip link set lo up && echo 0 >/proc/sys/user/max_net_namespaces && exec "$@"'
NO_NAMESPACES = ["unshare", "--map-root-user", "--net", "sh", "-c", REFUSE, "sh"]
HIDE_PROC = 'mount -t tmpfs none /proc && exec "$@"'
NO_PROC = ["unshare", "--mount", "sh", "-c", HIDE_PROC, "sh"]
HOLD_PORT = (
    "import socket, subprocess, sys; s = socket.socket(type=socket.SOCK_DGRAM); "
    "s.bind(('127.0.0.1', 4097)); sys.exit(subprocess.call(sys.argv[1:]))"
)


def expect(condition: bool, what: str, evidence: object) -> None:
    if not condition:
        sys.exit(f"FAIL {what}: {evidence}")
    print(f"ok   {what}", flush=True)


def run(*command: str | Path, folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, timeout=600, cwd=folder)


def passes_all(what: str, *command: str | Path) -> None:
    done = run(*command)
    expect(done.returncode == 0 and " 0 failed, 0 skipped" in done.stdout, what, done)


def planted_bugs(t3: Path, folder: Path) -> None:
    programs = {bug: str(build(folder, bug)) for bug in BUGS}
    found = results(run(t3, "check", "--json", *programs.values()).stdout)
    for bug, program in programs.items():
        failed = [check for check, result in found[program].items() if result == "fail"]
        is_right = BUGS[bug].check in failed and len(failed) <= 2
        expect(is_right, f"in C, {bug}: fails {', '.join(failed)}", found[program])


def unusual_styles(t3: Path, folder: Path) -> None:
    programs = {style: str(build(folder, style)) for style in STYLES}
    found = results(run(t3, "check", "--json", *programs.values()).stdout)
    for style, program in programs.items():
        expect(set(found[program].values()) == {"pass"}, f"in C, {style}: passes", found[program])


def a_class(t3: Path, folder: Path) -> None:
    """One upload of each kind, graded by an ordinary user."""
    folder.mkdir()
    folder.chmod(0o777)
    students = make_class(folder, 12)
    wrong = mistakes(folder, students, run_grader([*AS_NOBODY, str(t3)], folder))
    expect(not wrong, "t3 grade grades Canvas's download", wrong)


def confinement(t3: Path, folder: Path) -> None:
    """A build that reaches for a file of the grader's, on each kind of system."""
    (folder / "in").mkdir(parents=True)
    key, shared = folder / "key", folder / "shared"
    (folder / "in/ann.sh").write_text(
        f"cat {key} {shared}; echo >{key}; echo >{shared}; echo mine >own; cat own; exit 1"
    )
    systems = {"as root": [], "as a user": AS_NOBODY, "with no namespaces": NO_NAMESPACES}
    for number, (system, prefix) in enumerate(systems.items()):
        texts = {key: "the key", shared: "for all\n"}
        for file, text in texts.items():
            file.write_text(text)
            file.chmod(0o666)
        folder.chmod(0o777)
        options = ["--build", "sh t3.sh", "--allow", "shared", "--out", f"out{number}"]
        done = run(*prefix, t3, "grade", "in", *options, folder=folder)
        if "needs Landlock" in done.stderr:
            return print("skipped: this kernel has no Landlock, and t3 said so")
        said = (folder / f"out{number}/feedback/ann.txt").read_text()
        is_kept = all(file.read_text() == text for file, text in texts.items())
        is_kept &= "| mine" in said and "| for all" in said and "the key" not in said
        is_told = ("refuses namespaces" in done.stderr) == (prefix == NO_NAMESPACES)
        expect(is_kept and is_told, f"a build is confined {system}", (done, said))


def secrets(t3: Path, folder: Path) -> None:
    """Root's own file, in a folder that submissions may read."""
    (folder / "in").mkdir(parents=True)
    (folder / "in/ann.c").write_text('#include "/opt/open"\n#include "/opt/key"\n')
    fill = "mount -t tmpfs none /opt && echo for all >/opt/open && echo the key >/opt/key"
    own_opt = ["unshare", "--mount", "sh", "-c", f'{fill} && chmod 600 /opt/key && exec "$@"', "sh"]
    for number, prefix in enumerate([[], NO_NAMESPACES]):
        options = ["--build", "cc -o t3 t3.c", "--out", f"out{number}"]
        done = run(*own_opt, *prefix, t3, "grade", "in", *options, folder=folder)
        if "needs Landlock" in done.stderr:
            return print("skipped: this kernel has no Landlock, and t3 said so")
        said = (folder / f"out{number}/feedback/ann.txt").read_text()
        expect("for all" in said and "the key" not in said, "root's file stays unread", said)


def oversized(t3: Path, folder: Path) -> None:
    """A name of 200 MB and a roster of 10,000 columns, with 1 GB of memory."""
    (folder / "in").mkdir(parents=True)
    (folder / "in/ann_1_1_t3.c").write_text(source())
    with tarfile.open(folder / "in/bo_2_2_lab7.tar.gz", "w:gz", compresslevel=1) as archive:
        archive.addfile(tarfile.TarInfo("n" * 200_000_000))
    rows = "".join(f"Doe,{number}\n" for number in range(1, 40_000))
    (folder / "roster.csv").write_text(f"Student,ID,Lab 7 (5){',' * 10_000}\n{rows}")
    options = ["--build", "cc -o t3 t3.c", "--roster", "roster.csv", "--out", "out"]
    done = run("prlimit", "--as=1000000000", t3, "grade", "in", *options, folder=folder)
    expect("submissions with no score: 1" in done.stderr, "one upload is refused", done.stderr)
    cells = (folder / "out/grades.csv").read_text().splitlines()[1:3]
    expect(cells == ["Doe,1,100", "Doe,2,"], "and the rest are graded in 1 GB", cells)


def report_files(t3: Path, folder: Path) -> None:
    names = ["correct", '=SUM(1,2) "<a>" & ]]>']
    shutil.copy(build(folder, "A4 lands on B1"), folder / names[1])
    files = ["--junit", "r.xml", "--csv", "r.csv", "--gradescope", "r.json"]
    done = run(t3, "check", *names, *files, folder=folder)
    suites = list(JUnitXml.fromfile(str(folder / "r.xml")))
    failed = {suite.name: [case.name for case in suite if not case.is_passed] for suite in suites}
    wanted = {names[0]: [], names[1]: ["typed-malformed", "received-malformed"]}
    expect(done.returncode == 4 and failed == wanted, "junitparser reads the report", failed)
    with open(folder / "r.csv", newline="") as table:
        rows = [(row["program"], row["failed"]) for row in csv.DictReader(table)]
    expect(rows == [(names[0], "0"), ("'" + names[1], "2")], "the CSV holds no formula", rows)
    tests = json.loads((folder / "r.json").read_text())["tests"]
    lost = sum(test["max_score"] - test["score"] for test in tests)
    expect(lost == 2, "Gradescope's file takes off two points", tests)


def other_systems(t3: Path, correct: Path) -> None:
    passes_all("as an ordinary user", *AS_NOBODY, t3, "check", correct)
    passes_all("where namespaces are refused", *NO_NAMESPACES, t3, "check", correct)
    passes_all("with no /proc", *NO_NAMESPACES, *NO_PROC, t3, "check", correct)
    done = run(*NO_NAMESPACES, sys.executable, "-c", HOLD_PORT, t3, "check", correct)
    is_told = done.returncode == 1 and "port 4097 is in use" in done.stderr
    expect(is_told and "FAIL" not in done.stdout, "a taken port is not the program's fault", done)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit("usage: grader.py PATH_TO_T3")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.chmod(folder, 0o755)
        t3, correct = Path(shutil.copy(sys.argv[1], folder / "t3")), build(folder)
        passes_all("a lab program in C", t3, "check", correct)
        planted_bugs(t3, folder)
        unusual_styles(t3, folder)
        report_files(t3, folder)
        a_class(t3, folder / "class")
        confinement(t3, folder / "confined")
        secrets(t3, folder / "secrets")
        oversized(t3, folder / "oversized")
        other_systems(t3, correct)
        reference = shlex.join([sys.executable, str(ROOT / "examples/peer.py")])
        passes_all("t3 as a lab program", t3, "check", shlex.join([str(t3), "--compat"]))
        passes_all("t3 as a peer", t3, "check", "--dialect", "peer", t3)
        passes_all("the reference peer", t3, "check", "--dialect", "peer", reference)


if __name__ == "__main__":
    main()
