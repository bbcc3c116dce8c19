#!/usr/bin/env python3
"""Plays each released t3 against the present one, in the cases of two_builds.py.

Usage: released.py PATH_TO_T3

Each release is built from git history, once, and kept in target/released.
"""

import asyncio
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from two_builds import CASES, LATER_CASES, Build, run_both_ways

# Each release, and the cases that it has the features for.
RELEASES = {"ba8c857": CASES, "3d9eb04": CASES + LATER_CASES}
ROOT = Path(__file__).resolve().parents[2]
# The dev profile as it is today, so that most of the dependencies are already built.
PROFILE = ["opt-level=0", "debug=false", 'package."*".opt-level=0']


def build_released(commit: str) -> Path:
    target = ROOT / "target/released" / commit
    binary = target / "debug/t3"
    if binary.exists():
        return binary
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, stdout=subprocess.PIPE)
    if archive.returncode:
        sys.exit(f"FAILED: this clone lacks commit {commit}. Run `git fetch --unshallow`.")
    command = ["cargo", "build", "--quiet", "--locked", "--target-dir", str(target)]
    command += [f"--config=profile.dev.{setting}" for setting in PROFILE]
    environment = {**os.environ, "CARGO_BUILD_BUILD_DIR": str(ROOT / "target")}
    with tempfile.TemporaryDirectory() as source:
        subprocess.run(["tar", "--extract"], cwd=source, input=archive.stdout, check=True)
        subprocess.run(command, cwd=source, env=environment, check=True)
    return binary


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit("usage: released.py PATH_TO_T3")
    present, passed = Build("present", sys.argv[1:]), []
    for commit, cases in RELEASES.items():
        released = Build(commit, [str(build_released(commit))])
        passed.append(asyncio.run(run_both_ways(cases, released, present, at_once=8)))
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
