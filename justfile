# Recipes for working on the runner: `just --list`. Those that run `runner` use $RUNNER if it is set.

set positional-arguments
set shell := ["bash", "-euo", "pipefail", "-c"]

release := env("CARGO_TARGET_DIR", "target") / "release"
runner := quote(absolute_path(env("RUNNER", release / "runner")))

export PYTHONDONTWRITEBYTECODE := "1"

# The tests that need only Rust and a C compiler
test *args:
    cargo test --workspace "$@"

# Formatting and lints, in every language
lint: lint-rust lint-python lint-shell lint-web

# rustfmt, and clippy on all targets; `--test '*'` adds those with `test = false`
lint-rust:
    cargo fmt --all --check
    cargo clippy --workspace --all-targets -- --deny warnings
    cargo clippy --workspace --test '*' -- --deny warnings

# Needs ruff, mypy and componentize-py
lint-python:
    ruff format --check --no-cache .
    ruff check --no-cache .
    rm -rf target/python-bindings
    componentize-py --quiet --wit-path images/python/world.wit --world python bindings target/python-bindings
    git ls-files -z '*.py' | MYPYPATH=target/python-bindings xargs -0 mypy --strict --follow-imports=silent --cache-dir=target/mypy

# Needs shellcheck
lint-shell:
    git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck

# The console's scripts. Needs npm
lint-web:
    cd runner/server/src/console && npm ci --no-audit --no-fund && npm run lint

# The library builds with its smallest and its default set of features
check-features:
    cargo clippy --package runner-engine --no-default-features -- --deny warnings
    cargo clippy --package runner-engine -- --deny warnings

# Rebuild the modules in guest-examples, or those named
guests *names:
    guest-examples/build.sh "$@"

# Build the `perl` image and add it to the store. Needs npm
perl: _runner
    module=$(images/perl/build.sh); {{ runner }} image add perl "$module"

# Build the `python` image and add it to the store. Needs python3
python: _runner
    module=$(images/python/build.sh); {{ runner }} image add python "$module"

# Fetch cpython, quickjs, esbuild, resvg or flite and add it to the store. Needs pip and npm
image name: _runner
    module=$(images/fetch.sh "$1"); {{ runner }} image add "$1" "$module"

# Run real programs, the Perl and Python images, the grader and the converter. Needs python3 and npm
test-real filter="": _runner
    RUNNER={{ runner }} python3 -m unittest discover --verbose --start-directory tests/real -k "*$1*"

# The quick part of test-real
test-quickjs: (test-real "QuickJS")

# Pull from a real registry. Needs docker-registry and htpasswd
test-registry:
    cargo test --workspace --test real_registry

# Drive the daemon with stock kubectl 1.34, which must be on PATH
test-kubectl:
    cargo test --workspace --test kubectl

# Drive the console in a browser. Needs chromium and chromedriver
test-console:
    cargo test --workspace --test console

# Run two nodes under a real control plane. Needs Kubernetes 1.34, etcd, docker-registry, htpasswd, openssl, curl and pgrep
test-cluster *scenarios:
    cargo test --workspace --test cluster -- "$@"

# Build the smallest embedding, and check its size and memory
test-edge: _runner
    tests/edge.sh {{ runner }}

# Fill the disk under a running job. Needs unshare
test-full-disk: _runner
    tests/full-disk.sh {{ runner }}

# Check that nothing is acknowledged before it is flushed. Needs strace
test-flush-order: _runner
    tests/flush-order.sh {{ runner }}

# Time the runner beside its peers: every case, or those whose names contain a filter
bench *filters:
    tests/bench/peers.sh
    cargo build --release --package wasm-job-runner --package runner-bench
    PATH="$PATH:$PWD/target/peers/bin" {{ quote(release / "runner-bench") }} "$@"

# Time one admission decision among 1, 100 and 10,000 waiting jobs
bench-admission:
    cargo bench --package runner-control

# Simulate the controller with more seeds than the tests do
simulate seeds="10000":
    SEEDS=$1 cargo test --release --package runner-control simulation

_runner:
    @[[ -n ${RUNNER:-} ]] || cargo build --release
