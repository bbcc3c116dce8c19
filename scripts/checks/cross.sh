#!/usr/bin/env bash
# Compiles t3 for other platforms, with the oldest Rust that Cargo.toml allows.
#
#   cross.sh check    type-checks for Windows and 32-bit ARM. It needs only micromamba.
#   cross.sh build    makes the unoptimised binaries that platforms.py runs. See there for its needs.
#
# conda-forge has no standard library for these targets but Windows with MSVC, which cannot be
# linked here. So cargo builds the others from source. Everything is kept in target/cross.
set -euo pipefail
cd "$(dirname "$0")/../.."
arm=armv7-unknown-linux-gnueabihf
windows=x86_64-pc-windows-gnu
oldest=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
rust=$PWD/target/cross/rust-$oldest

if [[ ! -x $rust/bin/cargo ]]; then
    micromamba create --quiet --yes --no-deps --prefix "$rust" --channel conda-forge \
        {rust,rust-src,rust-std-x86_64-unknown-linux-gnu,rust-std-x86_64-pc-windows-msvc}="$oldest"
fi
# RUSTC_BOOTSTRAP lets a stable cargo take -Zbuild-std.
export PATH=$rust/bin:$PATH CARGO_TARGET_DIR=target/cross RUSTC_BOOTSTRAP=1
export CARGO_TARGET_ARMV7_UNKNOWN_LINUX_GNUEABIHF_LINKER=arm-linux-gnueabihf-gcc

# MinGW links two start-up objects into every program, and -Zbuild-std does not make them.
build_windows_start_up() {
    local name folder=$rust/lib/rustlib/$windows/lib
    mkdir -p "$folder"
    for name in rsbegin rsend; do
        rustc --target $windows --emit obj -o "$folder/$name.o" \
            "$rust/lib/rustlib/src/rust/library/rtstartup/$name.rs"
    done
}

case ${1:-} in
check)
    cargo check --locked --target x86_64-pc-windows-msvc
    cargo check --locked -Zbuild-std=std --target $arm
    ;;
build)
    build_windows_start_up
    cargo build --locked -Zbuild-std=std --target $arm --target $windows \
        --config profile.dev.package.t3-peer.opt-level=0
    ;;
*)
    echo "usage: cross.sh check|build" >&2
    exit 2
    ;;
esac
