"""Makes a download as Canvas would, with the mess that real uploads have, and has it graded."""

import csv
import io
import itertools
import subprocess
import sys
import tarfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from lab_bugs import BUGS, source

COURSE_FILES = {
    "udp.h": "void udp_close(int socket);\n",
    "udp.c": "#include <unistd.h>\nvoid udp_close(int socket) { close(socket); }\n",
}
PHOTO = b"\xff\xd8\xff\xe0"
Files = dict[str, bytes]


def zipped(files: Files) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)
    return buffer.getvalue()


def tarred(name: str, contents: bytes) -> bytes:
    buffer, entry = io.BytesIO(), tarfile.TarInfo(name)
    entry.size = len(contents)
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.addfile(entry, io.BytesIO(contents))
    return buffer.getvalue()


class Packing(NamedTuple):
    # From the source to the student's uploads, the oldest first.
    uploads: Callable[[bytes], Files]
    # What the feedback must say, if the upload cannot earn a point.
    complaint: str | None = None
    # The cell of such an upload. It is empty if the fault could be the grader's own.
    cell: str = "0"


PACKINGS = [
    Packing(lambda c: {"lab7.zip": zipped({"t3.c": c, "game.jpg": PHOTO})}),
    Packing(lambda c: {"lab7.zip": zipped({"My Lab/7/t3.c": c, "__MACOSX/My Lab/._t3.c": b"x"})}),
    Packing(lambda c: {"lab7.zip": zipped({"t3.c": c, "t3": b"\x7fELF", "udp.c": b"broken"})}),
    Packing(lambda c: {"my lab7.zip": zipped({"lab\\t3.c": c.replace(b"\n", b"\r\n")})}),
    Packing(lambda c: {"lab7.zip": zipped({"t3.c": b"old"}), "lab7-1.zip": zipped({"t3.c": c})}),
    Packing(lambda c: {"lab7.zip": zipped({"code.zip": zipped({"T3.c": c})})}),
    Packing(lambda c: {"lab7.tar.gz": tarred("./lab7/t3.c", c)}),
    Packing(lambda c: {"t3-2.c": c.decode().encode("utf-16"), "game.jpg": PHOTO}),
    Packing(lambda c: {"lab7.zip": zipped({"t3.c": c + b"}"})}, "error: expected"),
    Packing(lambda c: {"lab7.zip": zipped({"t3": c, "game.jpg": PHOTO})}, "there is no t3.c"),
    Packing(lambda c: {"lab7.zip": zipped({"t3.c": c})[:-30]}, "cannot be unpacked", ""),
]


class Student(NamedTuple):
    id: int
    bug: str | None
    packing: Packing


def make_class(folder: Path, size: int, still_to_come: int = 0) -> list[Student]:
    """Every other student has a bug. One more is on the roster, and hands in nothing."""
    bugs = itertools.cycle(each for bug in BUGS for each in (None, bug))
    students = list(map(Student, range(1, size + 1), bugs, itertools.cycle(PACKINGS)))
    students = students[: size - still_to_come]
    download, file_ids = {}, itertools.count(990)
    for student in students:
        text = '#include "udp.h"\n' + source(student.bug).replace("close(", "udp_close(")
        late = "LATE_" if student.id % 7 == 0 else ""
        for name, contents in student.packing.uploads(text.encode()).items():
            download[f"doejo_{late}{student.id}_{next(file_ids)}_{name}"] = contents
    (folder / "submissions.zip").write_bytes(zipped(download))
    for name, text in COURSE_FILES.items():
        (folder / name).write_text(text)
    roster = ["Student,ID,SIS User ID,SIS Login ID,Section,Lab 7 (555)", "Points Possible,,,,,100"]
    roster += [f'"Doë, Jo",{number},,jd{number},A,' for number in range(1, size + 2)]
    (folder / "roster.csv").write_text("\n".join(roster), encoding="utf-8")
    return students


def run_grader(t3: list[str], folder: Path, *options: str) -> dict[int, str]:
    """Runs `t3 grade`, and returns each student's cell."""
    course = ["--with", "udp.c", "--with", "udp.h", "--roster", "roster.csv", "--out", "out"]
    command = [*t3, "grade", "submissions.zip", *course, *options]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode != 0 and "submissions with no score" not in done.stderr:
        sys.exit(done.stderr)
    with open(folder / "out/grades.csv", encoding="utf-8-sig", newline="") as table:
        return {int(row["ID"]): row["Lab 7 (555)"] for row in csv.DictReader(table) if row["ID"]}


def mistakes(folder: Path, students: list[Student], cells: dict[int, str]) -> list[str]:
    """What is wrong with the grades and the feedback."""

    def is_right(student: Student) -> bool:
        cell = cells[student.id]
        feedback = (folder / f"out/feedback/doejo_{student.id}.txt").read_text()
        failed = [line.split()[2] for line in feedback.splitlines() if line.startswith("FAIL")]
        if student.packing.complaint:
            return cell == student.packing.cell and student.packing.complaint in feedback
        if student.bug:
            return cell not in ("", "100") and BUGS[student.bug].check in failed
        return cell == "100"

    wrong = [f"student {each.id} ({each.bug})" for each in students if not is_right(each)]
    return wrong + ["the absent student has a score"] * (cells[max(cells)] != "")
