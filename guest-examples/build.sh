#!/usr/bin/env bash
# Rebuilds the example modules, or those named. `just guests` runs it.
#
# C needs zig (on PATH, or `pip install ziglang==0.13.0`), Rust a wasm32 standard library (from
# rustup or Debian), Go 1.22 or later, and the component npm.
set -euo pipefail
cd "$(dirname "$0")"

# Zig's default stack of 16 MiB would be most of each guest's memory.
build_c() {
    local zig=(zig)
    command -v zig >/dev/null || zig=(python3 -m ziglang)
    "${zig[@]}" cc --target=wasm32-wasi -O2 -s -Wall -Wextra -Werror -Wl,-z,stack-size=65536 \
        "$1/$1.c" -o "$1/$1.wasm"
}

build_rust() {
    local rustc=(rustc --target wasm32-wasip1)
    [[ -d $("${rustc[@]}" --print target-libdir) ]] || rustc=(/usr/bin/rustc --target wasm32-wasi)
    "${rustc[@]}" --edition 2021 -O -C lto -C strip=symbols -C panic=abort \
        hello-rust/hello.rs -o hello-rust/hello-rust.wasm
}

make_component() {
    npx --yes @bytecodealliance/jco@1.10.2 new "$1" --wasi-command -o "$2"
}

names=("$@")
((${#names[@]})) || names=(hello pi primes probe tool out-of-fuel out-of-memory hostile
    hello-rust hello-go hello-component hostile-component)
for name in "${names[@]}"; do
    echo "building $name"
    case $name in
    hello-rust) build_rust ;;
    hello-go) GOOS=wasip1 GOARCH=wasm go build -trimpath -ldflags=-s -o hello-go/hello-go.wasm hello-go/hello.go ;;
    hello-component) make_component hello/hello.wasm hello-component/hello-component.wasm ;;
    hostile-component) make_component hostile/hostile.wasm hostile/hostile-component.wasm ;;
    *) build_c "$name" ;;
    esac
done
chmod 644 ./*/*.wasm
