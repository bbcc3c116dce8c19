#!/usr/bin/env bash
# Installs t3 outside the checkout, from its package and from a git URL, and plays a game with each.
set -euo pipefail
checkout=$(realpath "$(dirname "$0")/../..")
elsewhere=$(mktemp -d)
trap 'rm -r "$elsewhere"' EXIT

cargo package --quiet --locked --allow-dirty --manifest-path "$checkout/Cargo.toml" \
    --target-dir "$elsewhere/target"
cd "$elsewhere"
tar -xf target/package/t3-peer-*.crate
cargo install --quiet --locked --target-dir target --root from-package --path t3-peer-*
cargo install --quiet --locked --target-dir target --root from-git --git "file://$checkout"

for origin in from-package from-git; do
    result=$(echo A1 A2 A3 B1 B2 B3 C1 C2 C3 | "$origin/bin/t3" solo | tail -n 1)
    [[ $result == "You lose"* ]] || { echo "FAILED: $origin ended with: $result"; exit 1; }
    echo "ok: $origin plays"
done
