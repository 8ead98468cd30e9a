#!/usr/bin/env bash
# Installs the benchmark's peers under target/peers, unless they are on PATH.
#
# The wasmtime CLI is the baseline, and takes some minutes to build. HyperQueue is optional, and so
# is GNU parallel, which your system's package manager has.
set -euo pipefail
peers=$(cd "$(dirname "$0")/../.." && pwd)/target/peers
PATH=$PATH:$peers/bin

command -v wasmtime >/dev/null || cargo install wasmtime-cli@48.0.8 --locked --root "$peers" --no-default-features \
    --features run,compile,cache,cranelift,wat,component-model,parallel-compilation,pooling-allocator,gc,gc-drc,threads,clap/default

if [[ ! -d $peers/hyperqueue ]]; then
    python3 -m pip install --quiet --disable-pip-version-check --target "$peers/hyperqueue" hyperqueue==0.27.0 ||
        echo "HyperQueue could not be installed, and will be skipped" >&2
fi
