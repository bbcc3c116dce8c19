#!/usr/bin/env python3
"""Plays one game between two real processes, and draws it as x sees it.

Usage: watch.py [FAULT FLAGS], such as --loss 50% --delay 200ms --seed 7 --textbook
"""

import subprocess
import sys

import t3run

USUAL_FAULTS = ["--loss", "30%", "--delay", "150ms"]


def main() -> None:
    if {"-h", "--help"} & set(sys.argv):
        print(__doc__)
        return
    # Only x draws, or both sides would write the same file.
    trace = [flag for flag in sys.argv[1:] if flag.startswith("--trace")]
    faults = [flag for flag in sys.argv[1:] if flag not in trace] or USUAL_FAULTS
    common = [t3run.binary(), "--bot=easy", "--timeout", "60"]
    x_side, o_side = ([*common, *side.split(), *faults] for side in t3run.pair())
    x_side += trace or ["--trace"]
    if "--seed" in faults[:-1] and (seed := faults[faults.index("--seed") + 1]).isdigit():
        # With one seed, both sides would lose the same datagrams.
        o_side += ["--seed", str(int(seed) + 1)]
    with subprocess.Popen(o_side, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as o:
        x = subprocess.run(x_side, stdout=subprocess.PIPE, check=False)
        o_output = o.communicate()[0]
    for mark, output, status in [("x", x.stdout, x.returncode), ("o", o_output, o.returncode)]:
        print(f"{mark} exited with {status}.", *output.decode().splitlines()[-1:])
    sys.exit(x.returncode or o.returncode)


if __name__ == "__main__":
    main()
