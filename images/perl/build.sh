#!/usr/bin/env bash
# Builds the Perl module and prints its path. Needs npm.
set -euo pipefail
cd "$(dirname "$0")"

zeroperl=$(../fetch.sh zeroperl)
module=$(dirname "$(dirname "$zeroperl")")/perl.wasm
binaryen() {
    npx --yes --package binaryen@132.0.0 -- "$@" --enable-bulk-memory --enable-multivalue \
        --enable-mutable-globals --enable-nontrapping-float-to-int --enable-reference-types --enable-sign-ext
}

binaryen wasm-merge "$zeroperl" perl command.wat env --output "$module" >&2
# Drops the library's exports: a host that saw `_initialize` might call it a second time.
binaryen wasm-metadce "$module" --graph-file exports.json --output "$module" >/dev/null
echo "$module"
