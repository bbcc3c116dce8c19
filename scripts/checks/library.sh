#!/usr/bin/env bash
# Checks that the library stands alone: without default features it compiles, with its tests and
# examples, and needs few crates and none of the program's.
set -euo pipefail
cd "$(dirname "$0")/../.."
most=50

crates=$(cargo tree --locked --no-default-features --edges normal,build --prefix none |
    cut -d' ' -f1,2 | sort -u)
count=$(wc -l <<<"$crates")
if ((count > most)); then
    printf '%s\n' "$crates" "FAILED: the library needs these $count crates, and may have $most"
    exit 1
fi

# The first three are named here so that making one of them non-optional cannot hide it.
of_the_program=$(printf '%s\n' clap ratatui mio && grep -oP '"dep:\K[^"]+' Cargo.toml)
if cut -d' ' -f1 <<<"$crates" | grep -Fx "$of_the_program"; then
    echo "FAILED: the library needs the crates above, which are the program's"
    exit 1
fi

cargo clippy --quiet --locked --no-default-features --all-targets -- -D warnings
echo "ok: the library compiles alone, and is $count crates with all that it needs"
