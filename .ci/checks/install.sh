#!/usr/bin/env bash
# Installs t3 outside the checkout, from its package and from a git URL, and plays a game with each.
# The git URL gives the last commit, and the package gives the files as they are now.
set -euo pipefail
checkout=$(realpath "$(dirname "$0")/../..")
elsewhere=$(mktemp -d)
trap 'rm -r "$elsewhere"' EXIT
cd "$elsewhere"

cargo package --quiet --locked --allow-dirty --no-verify --target-dir target \
    --manifest-path "$checkout/Cargo.toml"
# With the archive's own old dates, cargo could take an earlier build of t3 for this one.
tar --touch -xf target/package/t3-peer-*.crate

# Unoptimised, and with the checkout's build folder, so that little but t3 itself is compiled.
install_t3() {
    CARGO_BUILD_BUILD_DIR=$checkout/target cargo install --quiet --locked --debug \
        --target-dir target "$@"
}
install_t3 --root from-package --path t3-peer-*
install_t3 --root from-git --git "file://$checkout"

for origin in from-package from-git; do
    result=$(echo A1 A2 A3 B1 B2 B3 C1 C2 C3 | "$origin/bin/t3" solo | tail -n 1)
    [[ $result == "You lose"* ]] || { echo "FAILED: $origin ended with: $result"; exit 1; }
    echo "ok: $origin plays"
done
