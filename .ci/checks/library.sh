#!/usr/bin/env bash
# Checks that the library stands alone: without default features it compiles, with its tests and
# examples, and needs none of the program's crates. Then checks that a program written against the
# released library still builds, and that its two builds talk to each other.
set -euo pipefail
cd "$(dirname "$0")/../.."

crates=$(cargo tree --locked --no-default-features --edges normal --depth 1 --prefix none)
# The first three are named here so that making one of them non-optional cannot hide it.
of_the_program=$(printf '%s\n' clap ratatui serde && grep -oP '"dep:\K[^"]+' Cargo.toml)
if cut -d' ' -f1 <<<"$crates" | grep -Fx "$of_the_program"; then
    echo "FAILED: the library needs the crates above, which are the program's"
    exit 1
fi

cargo clippy --quiet --locked --no-default-features --all-targets -- -D warnings
cargo clippy --quiet --locked --no-default-features --features meet -- -D warnings
echo "ok: the library compiles alone, and with meeting"

root=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/release"
git archive 5adfb32 | tar --extract --directory "$scratch/release"

# build NAME LIBRARY builds the program as target/debug/NAME.
build() {
    mkdir "$scratch/$1"
    cp "$2/Cargo.lock" "$scratch/$1"
    cat >"$scratch/$1/Cargo.toml" <<END
package = { name = "$1", edition = "2024" }
bin = [{ name = "$1", path = "$root/.ci/checks/released_library.rs" }]
dependencies.t3-peer = { path = "$2", default-features = false }
profile.dev.debug = false
END
    cargo build --quiet --manifest-path "$scratch/$1/Cargo.toml" --target-dir target
}

# talk LISTENER CALLER LONGEST expects them to agree on that longest message.
talk() {
    export LONGEST=$3
    timeout 60 "target/debug/$1" | {
        read -r address
        timeout 60 "target/debug/$2" "$address" >/dev/null
    }
    echo "ok: $2 calls $1"
}

build released-library "$scratch/release"
build present-library "$root"
# The two have no stream format in common, so they use the core.
talk released-library present-library 1024
talk present-library released-library 1024
talk present-library present-library $((1 << 20))
