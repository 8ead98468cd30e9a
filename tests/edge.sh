#!/usr/bin/env bash
# The smallest build stays small: docs/embedding.md has the figures.
#
#   tests/edge.sh RUNNER
set -euo pipefail

runner=$(realpath "$1")
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

cargo build --profile edge --package runner-engine --no-default-features --example edge
edge=${CARGO_TARGET_DIR:-target}/edge/examples/edge
"$runner" image compile --target "$(rustc --print host-tuple)" -o "$work/hello.cwasm" guest-examples/hello/hello.wasm
"$edge" "$work/hello.cwasm" 10000 2>"$work/memory" | cmp - <(seq --format='hello from pod %g' 0 9999)

at_most() {
  echo "$1: $2 (at most $3)"
  (($2 <= $3))
}
at_most "size in bytes" "$(wc -c <"$edge")" 4000000
at_most "idle memory in KiB" "$(sed -nE 's/^idle: ([0-9]+) kB/\1/p' "$work/memory")" $((8 << 10))
at_most "peak memory in KiB" "$(sed -nE 's/.*peak: ([0-9]+) kB/\1/p' "$work/memory")" $((24 << 10))
echo "edge: 3 passed, 0 failed"
