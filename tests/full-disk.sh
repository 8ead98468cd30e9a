#!/usr/bin/env bash
# Fills a real file system under a running job: promise D6 of spec/durability.md.
#
#   tests/full-disk.sh RUNNER
#
# The file system is a small tmpfs in a mount namespace of this script's own.
set -euo pipefail

[[ -n ${IN_NAMESPACE:-} ]] || IN_NAMESPACE=1 exec unshare --user --map-root-user --mount "$0" "$@"

runner=$(realpath "$1")
tool=$(realpath "$(dirname "$0")/../guest-examples/tool/tool.wasm")
disk=$(mktemp -d)
mount -t tmpfs -o size=64m tmpfs "$disk"
export RUNNER_HOME=$disk/state
trap '"$runner" stop >/dev/null 2>&1 || true; umount -l "$disk"; rmdir "$disk"' EXIT

fail() { echo "full disk: $*" >&2; exit 1; }
await() {
  for _ in {1..600}; do [[ $("$runner" "${@:2}") == *"$1"* ]] && return; sleep 0.1; done
  fail "'runner ${*:2}' never said '$1'"
}
fill() { cat /dev/zero >"$disk/ballast" 2>/dev/null || true; }

# With no floor, only a write that fails can pause the job.
mkdir -m 700 "$RUNNER_HOME"
echo 'disk: {floor: "0"}' >"$RUNNER_HOME/config.yaml"
# shellcheck disable=SC2016 # The runner expands the variable.
"$runner" run work --image="$tool" --replicas=2 --completions=300 --detach \
  -- flood 6400 ';' echo '$(JOB_COMPLETION_INDEX)' ';' sleep 20
await x logs job/work
fill
await 'is full' queue
if "$runner" run refused --image="$tool" --detach -- echo 2>/dev/null; then fail "a job was accepted"; fi

rm "$disk/ballast"
await Complete get job work
fill
"$runner" get job work -o json | grep -q '"failed"' && fail "the job was charged"
"$runner" logs job/work | grep -v x | cmp - <(seq 0 299) || fail "the indexes differ"
(($("$runner" logs job/work | grep -c x) == 300 * 100)) || fail "a log is not whole"

# Deleting a job is how a user makes room, so it works with no room at all.
"$runner" delete job work
"$runner" stop
rm "$disk/ballast"
[[ -z $("$runner" get jobs -o name) ]] || fail "a job is left"
echo "full-disk: 1 passed, 0 failed"
