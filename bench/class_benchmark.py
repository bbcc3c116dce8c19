#!/usr/bin/env python3
"""Times `t3 check` on one correct lab program, and `t3 grade` on a class's download, twice.

It fails if any student is graded wrongly, or if the two runs differ. It needs gcc.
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
from lab_class import grade, make_class
from t3run import binary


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
        correct, students, wrong = build(folder), make_class(folder, size), []
        with timed("t3 check, one correct program"):
            subprocess.run([t3, "check", correct], stdout=subprocess.DEVNULL, check=True)
        for out in ("first", "second"):
            with timed(f"t3 grade, a class of {size}, {out} run"):
                wrong += grade([t3], folder, students, out)
        if wrong:
            sys.exit("graded wrongly: " + ", ".join(wrong))
        first, second = ((folder / out / "grades.csv").read_bytes() for out in ("first", "second"))
        if first != second:
            sys.exit("the two runs gave different grades")
    print("Every grade is right, and the two runs agree.")


if __name__ == "__main__":
    main()
