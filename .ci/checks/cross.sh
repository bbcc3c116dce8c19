#!/usr/bin/env bash
# Compiles t3 for other platforms, with the oldest Rust that Cargo.toml allows. It needs micromamba.
#
#   cross.sh check    type-checks for Windows and 32-bit ARM.
#   cross.sh macos    type-checks for macOS.
#   cross.sh build    makes the unoptimised binaries that platforms.py runs.
#
# conda-forge has a standard library for Windows with MSVC, which we can check but not link.
# For the other targets, cargo builds that library from source. Everything is kept in target/cross.
set -euo pipefail
cd "$(dirname "$0")/../.."
arm=armv7-unknown-linux-gnueabihf
windows=x86_64-pc-windows-gnu
oldest=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
rust=$PWD/target/cross/rust-$oldest

if [[ ! -x $rust/bin/cargo ]]; then
    command -v micromamba >/dev/null || { echo "First install micromamba." >&2; exit 1; }
    micromamba create --quiet --yes --no-deps --prefix "$rust" --channel conda-forge \
        {rust,rust-src,rust-std-x86_64-unknown-linux-gnu,rust-std-x86_64-pc-windows-msvc}="$oldest"
fi
# RUSTC_BOOTSTRAP lets a stable cargo take -Zbuild-std.
export PATH=$rust/bin:$PATH CARGO_TARGET_DIR=target/cross RUSTC_BOOTSTRAP=1
export CARGO_TARGET_ARMV7_UNKNOWN_LINUX_GNUEABIHF_LINKER=arm-linux-gnueabihf-gcc
with_own_std=(--locked -Zbuild-std=std)
# These fill gaps in the emulators, and are no part of a build for a real machine.
stand_ins=.ci/checks/emulators

build_for_qemu() {
    cargo build "${with_own_std[@]}" --target $arm
    arm-linux-gnueabihf-gcc -shared -fPIC -o target/cross/$arm/debug/stand-ins.so \
        $stand_ins/qemu_*.c
}

build_for_wine() {
    local name lib=$rust/lib/rustlib/$windows/lib out=$PWD/target/cross/$windows/debug
    mkdir -p "$lib" "$out"
    # MinGW links these two objects into every Rust program, and -Zbuild-std does not make them.
    for name in rsbegin rsend; do
        rustc --target $windows --emit obj -o "$lib/$name.o" \
            "$rust/lib/rustlib/src/rust/library/rtstartup/$name.rs"
    done
    x86_64-w64-mingw32-gcc -shared -o "$out/bcryptprimitives.dll" $stand_ins/wine_random.c
    x86_64-w64-mingw32-gcc -c -o "$out/signal.o" $stand_ins/wine_signal.c
    cargo rustc "${with_own_std[@]}" --target $windows --bin t3 -- \
        -Clink-args="-Wl,--wrap=signal $out/signal.o -lmsvcrt"
}

# type_check TARGET ARGUMENTS... skips ring's build script, which needs the target's C compiler.
type_check() {
    local ring
    ring=$(cargo metadata --locked --format-version 1 | grep -oP '"links":"\Kring[^"]+')
    cargo check --config "target.$1.$ring.rustc-link-lib=[]" --target "$@"
}

case ${1:-} in
check)
    type_check x86_64-pc-windows-msvc --locked
    # With no features, that library leaves out its code for backtraces.
    type_check $arm "${with_own_std[@]}" -Zbuild-std-features=
    ;;
macos)
    type_check aarch64-apple-darwin "${with_own_std[@]}"
    ;;
build)
    build_for_qemu
    build_for_wine
    ;;
*)
    echo "usage: cross.sh check|macos|build" >&2
    exit 2
    ;;
esac
