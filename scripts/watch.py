#!/usr/bin/env python3
"""Plays one game between two real processes, and shows x's boards and each datagram's fate.

Usage: watch.py [FAULT FLAGS], such as --loss 50% --delay 200ms --seed 7
"""

import subprocess
import sys

import t3run

USUAL_FAULTS = ["--loss", "30%", "--delay", "150ms"]


def main() -> None:
    if {"-h", "--help"} & set(sys.argv):
        print(__doc__)
        return
    faults = sys.argv[1:] or USUAL_FAULTS
    common = [t3run.binary(), "--bot=easy", "--timeout", "60"]
    x_side, o_side = ([*common, *side.split(), *faults] for side in t3run.pair())
    if "--seed" in faults[:-1] and (seed := faults[faults.index("--seed") + 1]).isdigit():
        # With one seed, both sides would lose the same datagrams.
        o_side += ["--seed", str(int(seed) + 1)]
    with subprocess.Popen(o_side, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as o:
        x_status = subprocess.run([*x_side, "-vv"], check=False).returncode
        last_lines = o.communicate()[0].decode().splitlines()[-1:]
    print(f"x exited with {x_status} and o with {o.returncode}.", *(f"o: {s}" for s in last_lines))
    sys.exit(x_status or o.returncode)


if __name__ == "__main__":
    main()
