#!/usr/bin/env python3
"""Plays the released t3 against the present one, in the cases of two_builds.py.

Usage: released.py PATH_TO_T3 [PATH_TO_THE_RELEASE]

Unless it is given, the release is built from git history, once, and kept in target/released.
"""

import asyncio
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from two_builds import CASES, LATER_CASES, Build, run_both_ways

RELEASE = "5adfb32"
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
    if len(sys.argv) not in (2, 3):
        sys.exit("usage: released.py PATH_TO_T3 [PATH_TO_THE_RELEASE]")
    present = Build("present", [sys.argv[1]])
    released = Build(RELEASE, sys.argv[2:] or [str(build_released(RELEASE))])
    passed = asyncio.run(run_both_ways(CASES + LATER_CASES, released, present, at_once=8))
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
