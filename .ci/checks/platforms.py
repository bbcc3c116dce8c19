#!/usr/bin/env python3
"""Builds t3 for 32-bit ARM and for Windows, and plays each against the native binary.

Usage: platforms.py PATH_TO_NATIVE_T3

ARM runs under qemu, and Windows under Wine. docs/platforms.md says what those cannot show.
The cases are those of two_builds.py, and `t3 meet`. They run in a network namespace, so this needs
root. The first run takes several minutes, so CI only compiles for the two platforms.
"""

import asyncio
import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

from two_builds import CASES, Build, meet, meet_through_a_server, run_both_ways

ROOT = Path(__file__).resolve().parents[2]
BUILT = ROOT / "target/cross"
FOR_ARM = BUILT / "armv7-unknown-linux-gnueabihf/debug"
QEMU = ["qemu-arm", "-L", "/usr/arm-linux-gnueabihf", "-E", f"LD_PRELOAD={FOR_ARM}/stand-ins.so"]
ARM = Build("arm", [*QEMU, str(FOR_ARM / "t3")])
WINDOWS = Build("windows", ["wine", str(BUILT / "x86_64-pc-windows-gnu/debug/t3.exe")])
# Each program that is needed, and the Debian packages that give it.
NEEDS = {
    "ip": "iproute2",
    "qemu-arm": "qemu-user",
    "arm-linux-gnueabihf-gcc": "gcc-arm-linux-gnueabihf libc6-dev-armhf-cross",
    "wine": "wine wine64",
    "x86_64-w64-mingw32-gcc": "gcc-mingw-w64-x86-64-win32",
}
CLONE_NEWNET = 0x4000_0000


def play(emulated: Build, native: Build) -> bool:
    cases = [*CASES, meet, meet_through_a_server]
    return asyncio.run(run_both_ways(cases, emulated, native, at_once=4))


def play_under_wine(native: Build) -> bool:
    prefix = BUILT / "wine"
    prefix.mkdir(exist_ok=True)
    os.environ.update(WINEPREFIX=str(prefix), WINEDEBUG="-all", LC_ALL="C.UTF-8")
    # This stops Wine from offering to download Mono and Gecko.
    os.environ.update(WINEDLLOVERRIDES="mscoree,mshtml=")
    # Wine's own services must start here. If a t3 started them, they would hold its stdout open.
    subprocess.run(["wineserver", "--persistent"], stderr=subprocess.DEVNULL, check=True)
    try:
        subprocess.run(["wineboot"], stderr=subprocess.DEVNULL, check=True)
        return play(WINDOWS, native)
    finally:
        subprocess.run(["wineserver", "--kill"], check=False)


def play_under_qemu(native: Build) -> bool:
    # Under qemu a program cannot choose its multicast interface, so this route does.
    subprocess.run(["ip", "route", "add", "224.0.0.0/4", "dev", "lo"], check=True)
    return play(ARM, native)


def enter_a_namespace() -> None:
    """Moves this process into a new network that has only loopback."""
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.unshare(CLONE_NEWNET):
        sys.exit(f"Cannot make a network namespace: {os.strerror(ctypes.get_errno())}. Use root.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def main() -> None:
    if len(sys.argv) != 2 or not Path(sys.argv[1]).is_file():
        sys.exit("usage: platforms.py PATH_TO_NATIVE_T3")
    if missing := [packages for program, packages in NEEDS.items() if not shutil.which(program)]:
        sys.exit(f"First run: apt-get install {' '.join(missing)}")
    subprocess.run([ROOT / ".ci/checks/cross.sh", "build"], check=True)
    enter_a_namespace()
    native = Build("native", [os.path.abspath(sys.argv[1])])
    sys.exit(0 if all([play_under_wine(native), play_under_qemu(native)]) else 1)


if __name__ == "__main__":
    main()
