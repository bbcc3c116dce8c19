#!/usr/bin/env python3
"""Times `t3 check` on one correct lab program, and on a class of which half have a bug.

It fails if a time misses its target, or if any program is graded wrongly. It needs cc.
"""

import argparse
import itertools
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from lab_bugs import BUGS, build, results
from t3run import binary

ONE_PROGRAM_SECONDS, CLASS_OF_100_SECONDS = 10, 180


def measure(what: str, programs: dict[str, str | None], target: float) -> bool:
    """Each program comes with its bug, or None."""
    command, began = [binary(), "check", "--json", *programs], time.monotonic()
    found = results(subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout)
    seconds = time.monotonic() - began

    def is_graded_right(program: str, bug: str | None) -> bool:
        grades = found[program]
        return grades.get(BUGS[bug].check) == "fail" if bug else set(grades.values()) == {"pass"}

    wrong = [program for program, bug in programs.items() if not is_graded_right(program, bug)]
    print(f"{what}: {seconds:.1f} s (target {target:.0f} s), {len(wrong)} graded wrongly", *wrong)
    return seconds < target and not wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=100)
    students = parser.parse_args().students
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        built = {bug: build(folder, bug) for bug in [None, *BUGS]}
        every_other = itertools.cycle(each for bug in BUGS for each in (None, bug))
        submissions = {
            str(shutil.copy(built[bug], folder / f"student-{number}")): bug
            for number, bug in zip(range(students), every_other, strict=False)
        }
        class_target = (
            ONE_PROGRAM_SECONDS + (CLASS_OF_100_SECONDS - ONE_PROGRAM_SECONDS) * students / 100
        )
        met = [
            measure("one correct program", {str(built[None]): None}, ONE_PROGRAM_SECONDS),
            measure(f"a class of {students}", submissions, class_target),
        ]
    sys.exit(0 if all(met) else "a target was missed")


if __name__ == "__main__":
    main()
