#!/usr/bin/env bash
# Builds the Python component and prints its path. Needs python3 with venv and pip.
set -euo pipefail
cd "$(dirname "$0")"

modules=$(cd ../.. && pwd)/target/modules
tools=$modules/componentize-py
[[ -d $tools ]] || python3 -m venv "$tools"
"$tools/bin/pip" install --quiet --disable-pip-version-check componentize-py==0.25.1 >&2

# In a copy, since componentize-py writes beside the sources.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp ./*.py "$work"
VIRTUAL_ENV=$tools "$tools/bin/componentize-py" --quiet --wit-path world.wit --world python \
    componentize --python-path "$work" _runner_guest --output "$modules/python.wasm" >&2
echo "$modules/python.wasm"
