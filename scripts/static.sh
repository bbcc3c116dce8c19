#!/usr/bin/env bash
# Builds a t3 for Linux that needs no shared library, and packs it with its manual and completions.
# It prints the path of the archive. To install that on a machine with no Rust:
#
#   tar -xf t3-VERSION-ARCH-linux.tar.gz -C /usr/local
#
# The binary holds a copy of the C library. If you pass it on, that library's licence applies too.
set -euo pipefail
cd "$(dirname "$0")/.."
host=$(rustc --print host-tuple)
if [[ $host != *-linux-* ]]; then
    echo "static.sh builds for the machine that it runs on, which must be Linux." >&2
    exit 1
fi
tree=$(mktemp -d)
trap 'rm -r "$tree"' EXIT

# A static binary cannot look up getrandom() as it runs, and would need /dev/urandom instead.
export RUSTFLAGS='-Ctarget-feature=+crt-static --cfg getrandom_backend="linux_getrandom"'
# With --target, those flags skip the procedural macros, which have to be shared libraries.
cargo build --locked --release --target "$host"
t3=target/$host/release/t3

# put PATH writes stdin to that file in the archive.
put() {
    install -D -m 644 /dev/stdin "$tree/$1"
}
install -D "$t3" "$tree/bin/t3"
"$t3" manual | put share/man/man1/t3.1
"$t3" completions bash | put share/bash-completion/completions/t3
"$t3" completions zsh | put share/zsh/site-functions/_t3
"$t3" completions fish | put share/fish/vendor_completions.d/t3.fish
install -D -m 644 -t "$tree/share/doc/t3" LICENSE-*

version=$("$t3" --version)
archive=$PWD/target/t3-${version##* }-${host%%-*}-linux.tar.gz
# Files only, so that unpacking leaves the owners and modes of existing folders alone.
find "$tree" -type f -printf '%P\n' | sort |
    tar -czf "$archive" -C "$tree" --owner=0 --group=0 --files-from=-
echo "$archive"
