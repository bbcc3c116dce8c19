#!/usr/bin/env bash
# Unpacks the archive of scripts/static.sh into an empty root, where there is no shared library.
# There it plays a game and runs `t3 check`. It needs root, iproute2 and a C compiler.
set -euo pipefail
cd "$(dirname "$0")/../.."
archive=$(scripts/static.sh)
root=$(mktemp -d)
trap 'rm -r --one-file-system "$root"' EXIT

fail() {
    echo "FAILED: $1"
    exit 1
}

# isolated COMMAND... runs it with a network and mounts of its own, which end when it does.
isolated() {
    unshare --net --mount sh -c 'ip link set lo up && exec "$@"' sh "$@"
}

tar -xf "$archive" -C "$root"
grep -q '^\.TH t3 ' "$root/share/man/man1/t3.1" || fail "there is no man page"
bash -c '. "$1" && complete -p t3' bash "$root/share/bash-completion/completions/t3" >/dev/null ||
    fail "bash cannot load the completions"
echo "ok: the archive has the man page and the completions"

result=$(isolated chroot "$root" /bin/t3 solo --bot --secret tea --loss 30% | tail -n 1)
[[ $result == Draw* ]] || fail "two perfect players ended with: $result"
echo "ok: it plays a game in an empty root"

# `t3 check` needs /proc and pseudo-terminals, which every container has.
cc -static -o "$root/student" bench/rigs/lab_program.c
mkdir "$root"/{proc,dev,dev/pts}
touch "$root/dev/null"
ln -s pts/ptmx "$root/dev/ptmx"
# shellcheck disable=SC2016 # The inner shell expands $1.
report=$(isolated sh -ec '
    mount -t proc proc "$1/proc"
    mount -t devpts devpts "$1/dev/pts"
    mount --bind /dev/null "$1/dev/null"
    chroot "$1" /bin/t3 check --json /student' sh "$root") || fail "t3 check said: $report"
summary=$(grep '"summary"' <<<"$report")
[[ $summary == *'"failed":0,"skipped":0'* ]] || fail "t3 check said: $report"
echo "ok: it checks a lab program in an empty root: $summary"
