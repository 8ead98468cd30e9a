#!/usr/bin/env bash
# No client hears of a change before it is flushed: promises D1 and D2 of spec/durability.md.
#
#   tests/flush-order.sh RUNNER
#
# A kill leaves the page cache alone, so only the order of system calls shows what a power cut would
# lose. Needs strace.
set -euo pipefail

runner=$(realpath "$1")
tool=$(realpath "$(dirname "$0")/../guest-examples/tool/tool.wasm")
work=$(mktemp -d)
export RUNNER_HOME=$work/state
trap '"$runner" stop >/dev/null 2>&1 || true; wait; rm -r "$work"' EXIT

strace --follow-forks --decode-fds=path --string-limit=8192 --output="$work/trace" \
  --trace=pwrite64,fsync,fdatasync,write,writev,sendto,sendmsg "$runner" serve 2>/dev/null &
until [[ -s $RUNNER_HOME/daemon.pid ]]; do sleep 0.05; done
"$runner" run durable --image="$tool" --quiet -- sleep 200 ';' flood 640 >/dev/null
"$runner" stop
wait

# Fails unless lines that match the patterns come in this order, before the first that matches $1.
precede() {
  local until=$1 lines
  shift
  grep -qE "$until" "$work/trace" || { echo "the trace has no $until" >&2; exit 1; }
  lines=$(sed -E "/$until/q" "$work/trace")
  for pattern; do
    lines=$(sed -nE "/$pattern/,\$p" <<<"$lines")
    [[ -n $lines ]] || { echo "$pattern is not in its place before $until" >&2; exit 1; }
  done
}

flush='f(data)?sync\([0-9]+<[^>]*'
precede 'socket:.*effect' 'pwrite64.*db-wal.*durable' "${flush}db-wal"
precede 'socket:.*xxxxxxxx' 'pwrite64.*\.log>' "${flush}\.log>" 'pwrite64.*db-wal' "${flush}db-wal"
echo "flush-order: 2 passed, 0 failed"
