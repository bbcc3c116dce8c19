#!/usr/bin/env python3
"""Builds t3 for 32-bit ARM and for Windows, and plays each against the native binary.

Usage: platforms.py PATH_TO_NATIVE_T3

ARM runs under qemu and Windows under Wine, so this is emulation and not the real machines. It runs
every case of two_builds.py, and `t3 meet`, in a network namespace that has only loopback. The first
run takes several minutes, so CI only compiles for the two.

Wine 8 cannot show two things:

- `--tui` is garbled there. Wine's console agrees to handle escape sequences, and then stores them
  as text. A C program that only moves the cursor shows the same.
- It does not report a closed UDP port, so `--compat invite` cannot be started first.
"""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

from two_builds import CASES, LOCAL, Build, expect_agreement, run_both_ways

ROOT = Path(__file__).resolve().parents[2]
BUILT = ROOT / "target/cross"
ARM_BINARY = BUILT / "armv7-unknown-linux-gnueabihf/debug/t3"
ARM = Build("arm", ["qemu-arm", "-L", "/usr/arm-linux-gnueabihf", str(ARM_BINARY)])
WINDOWS = Build("windows", ["wine", str(BUILT / "x86_64-pc-windows-gnu/debug/t3.exe")])
# Each program that is needed, and the Debian packages that give it.
NEEDS = {
    "ip": "iproute2",
    "qemu-arm": "qemu-user",
    "arm-linux-gnueabihf-gcc": "gcc-arm-linux-gnueabihf libc6-dev-armhf-cross",
    "wine": "wine wine64",
    "x86_64-w64-mingw32-gcc": "gcc-mingw-w64-x86-64-win32",
}
IN_NAMESPACE = "--in-namespace"


async def meet(inviter: Build, guest: Build, flags: str = "") -> None:
    flags += f" {LOCAL} --bot=random --loss 30%"
    async with inviter.start(f"meet {flags} --seed 1") as one:
        code = (await one.next("code"))["code"]
        async with guest.start(f"meet {code} {flags} --seed 2") as other:
            await expect_agreement(one, other)


async def meet_through_a_server(server_and_guest: Build, inviter: Build) -> None:
    async with server_and_guest.start(f"serve --meet 0 {LOCAL}") as server:
        address = (await server.next("listening"))["address"]
        await meet(inviter, server_and_guest, f"--via {address}")


def play(native: Build) -> bool:
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    # The override stops Wine from offering to download Mono and Gecko.
    os.environ.update(
        WINEPREFIX=str(BUILT / "wine"),
        WINEDEBUG="-all",
        WINEDLLOVERRIDES="mscoree,mshtml=",
        LC_ALL="C.UTF-8",
    )
    cases = [*CASES, meet, meet_through_a_server]
    passed = asyncio.run(run_both_ways(cases, ARM, native, at_once=4))
    # Wine's own services must start here. If a t3 started them, they would hold its stdout open.
    (BUILT / "wine").mkdir(exist_ok=True)
    subprocess.run(["wineserver", "--persistent"], stderr=subprocess.DEVNULL, check=True)
    try:
        subprocess.run(["wineboot"], stderr=subprocess.DEVNULL, check=True)
        return asyncio.run(run_both_ways(cases, WINDOWS, native, at_once=4)) and passed
    finally:
        subprocess.run(["wineserver", "--kill"], check=False)


def main() -> None:
    match sys.argv[1:]:
        case [flag, native] if flag == IN_NAMESPACE:
            sys.exit(0 if play(Build("native", [native])) else 1)
        case [native] if Path(native).is_file():
            pass
        case _:
            sys.exit("usage: platforms.py PATH_TO_NATIVE_T3")
    if missing := [packages for program, packages in NEEDS.items() if not shutil.which(program)]:
        sys.exit(f"First run: apt-get install {' '.join(missing)}")
    subprocess.run([ROOT / "scripts/checks/cross.sh", "build"], check=True)
    unshare = ["unshare", "--map-current-user", "--keep-caps", "--net"]
    os.execvp("unshare", [*unshare, sys.executable, __file__, IN_NAMESPACE, native])


if __name__ == "__main__":
    main()
