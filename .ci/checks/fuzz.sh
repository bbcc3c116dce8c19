#!/usr/bin/env bash
# Runs every fuzz target for a few seconds. It needs a C++ compiler, but not `cargo fuzz`.
# Usage: fuzz.sh [SECONDS [SEED]]. The seed 0 draws a new one.
set -euo pipefail
cd "$(dirname "$0")/../.."
seconds=${1:-3}
seed=${2:-1}
log=$(mktemp)
trap 'rm "$log"' EXIT

# Cargo does not notice a wrapper. The odd number of codegen units keeps this build apart from
# a plain one.
RUSTC_WRAPPER=$PWD/.fuzz/add-coverage.sh cargo build --quiet --locked \
    --manifest-path .fuzz/Cargo.toml --config profile.dev.package.t3-peer.codegen-units=7

targets=$(grep -A1 -Fx '[[bin]]' .fuzz/Cargo.toml | grep -oP '^name = "\K[^"]+')
for target in $targets; do
    mkdir -p ".fuzz/artifacts/$target"
    if ! "target/debug/$target" -max_total_time="$seconds" -seed="$seed" -timeout=60 \
        -artifact_prefix=".fuzz/artifacts/$target/" >"$log" 2>&1; then
        tail -n 60 "$log"
        echo "FAILED: $target. To see it again, give target/debug/$target the file named above."
        exit 1
    fi
    # The last line of progress is like: #5120 DONE cov: 812 ft: ...
    read -r runs _ _ edges _ < <(grep -P '^#\d+\s+DONE\s+cov:' "$log") ||
        { echo "FAILED: $target ran with no coverage counters"; exit 1; }
    echo "ok: $target took ${runs#\#} inputs, which reached $edges edges"
done
