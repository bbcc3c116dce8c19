#!/usr/bin/env bash
# A RUSTC_WRAPPER that adds libFuzzer's coverage counters to our own crates only. The dependencies
# stay as they are, so the ones that `cargo test` has built are used again.
set -euo pipefail
if [[ ${CARGO_PKG_NAME:-} == t3-* ]]; then
    exec "$@" -Cpasses=sancov-module \
        -Cllvm-args=-sanitizer-coverage-{level=3,inline-8bit-counters,pc-table,trace-compares}
fi
exec "$@"
