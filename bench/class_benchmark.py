#!/usr/bin/env python3
"""Times `t3 check` on one correct lab program, and `t3 grade` on a class's download, twice.

Before the second run come ten late uploads and two adjustments. It fails if any student is graded
wrongly, or if any other cell changes. It needs gcc.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

sys.path.extend(str(Path(__file__).resolve().parents[1] / it) for it in ("scripts", "bench/rigs"))
from lab_bugs import build
from lab_class import make_class, mistakes, run_grader
from t3run import binary

LATE = 10
ADJUSTMENTS = {1: -5, 3: -2}


@contextmanager
def timed(what: str) -> Iterator[None]:
    began, load = time.monotonic(), os.getloadavg()[0]
    yield
    print(f"{what}: {time.monotonic() - began:.1f} s, from a load of {load:.1f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=100)
    size, t3 = parser.parse_args().students, os.path.abspath(binary())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        correct = build(folder)
        with timed("t3 check, one correct program"):
            subprocess.run([t3, "check", correct], stdout=subprocess.DEVNULL, check=True)
        students = make_class(folder, size, still_to_come=LATE)
        with timed(f"t3 grade, the first {len(students)} of a class"):
            first = run_grader([t3], folder)
        wrong = mistakes(folder, students, first)

        students = make_class(folder, size)
        rows = [f"{student},{points},See me\n" for student, points in ADJUSTMENTS.items()]
        (folder / "adjust.csv").write_text("ID,Points,Comment\n" + "".join(rows))
        with timed(f"t3 grade, the whole class of {size}"):
            second = run_grader([t3], folder, "--adjust", "adjust.csv")
        late = students[-LATE:]
        wrong += mistakes(folder, late, second)
        wanted = first | {student.id: second[student.id] for student in late}
        wanted |= {student: str(100 + points) for student, points in ADJUSTMENTS.items()}
        wrong += [
            f"student {each}, the second time" for each in wanted if second[each] != wanted[each]
        ]
        if wrong:
            sys.exit("graded wrongly: " + ", ".join(wrong))
    print("Every grade is right, and only the late and the adjusted cells changed.")


if __name__ == "__main__":
    main()
