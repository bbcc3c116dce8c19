#!/usr/bin/env bash
# Plays whole games with real UCI engines, and checks that none of them outlives t3.
# Usage: engines.sh PATH_TO_T3. It needs Linux, and Debian's stockfish and gnuchess.
set -euo pipefail

t3=$(realpath "${1:?usage: engines.sh PATH_TO_T3}")
PATH=$PATH:/usr/games
out=$(mktemp -d)
cd "$out"
# Every process that an engine starts inherits this, and so can be found.
mark=T3_ENGINE_CHECK=$$

survivors() {
    grep -lszxF "$mark" /proc/[0-9]*/environ | cut -d/ -f3 || true
}

clean_up() {
    # shellcheck disable=SC2046 # One word for each process.
    kill $(jobs -p) $(survivors) 2>/dev/null || true
    rm -r "$out"
}
trap clean_up EXIT

fail() {
    echo "FAILED: $1"
    tail -n 5 ./*.log
    exit 1
}

# wait_for FILE WORDS
wait_for() {
    for _ in {1..600}; do
        grep -qs "$2" "$1" && return
        sleep 0.05
    done
    fail "$1 never said $2"
}

passed() {
    [[ -z $(survivors) ]] || fail "$1: the engine outlives t3"
    echo "ok: $1"
}

# It loads slowly, does not exec, and leaves a helper behind.
cat >"my wrapper" <<'SCRIPT'
#!/bin/sh
sleep 300 &
sleep 1
stockfish
SCRIPT
chmod +x "my wrapper"

for engine in stockfish "gnuchess --uci" "my wrapper"; do
    timeout 120 env "$mark" "$t3" solo --game chess --games 2 --bot=random --json \
        --engine "$engine" --engine-time 10ms >solo.log 2>&1 || fail "$engine: status $?"
    [[ $(grep -c '"event":"end"' solo.log) == 2 ]] || fail "$engine: not two results"
    passed "two games against $engine"
done

env "$mark" "$t3" serve --bind 127.0.0.1 --chess 0 --bot-after 0 --json \
    --engine "'./my wrapper'" --engine-time 60s >serve.log 2>&1 &
server=$!
wait_for serve.log listening
port=$(grep -oP '127.0.0.1:\K\d+' serve.log)
timeout 60 "$t3" join 127.0.0.1 "$port" --dialect chess --bot=random --json >join.log 2>&1 &
wait_for join.log '"event":"move"'
sleep 2
kill "$server"
wait "$server" || fail "serve: status $?"
passed "a server that is stopped while its engine thinks"

status=0
timeout 60 env "$mark" "$t3" solo --game chess --bot --engine gnuchess >solo.log 2>&1 || status=$?
[[ $status == 1 ]] || fail "gnuchess without --uci: status $status"
grep -qF 'gnuchess --uci' solo.log || fail "gnuchess without --uci: no advice"
passed "gnuchess without --uci is explained"
