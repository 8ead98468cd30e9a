"""The component's entry point.

componentize-py imports this module once, at build time, and snapshots the memory. Each pod starts
from that snapshot, in `Run.run`.
"""

import gc
from typing import NoReturn

import _runner_command
import _runner_snapshot
from wit_world import exports
from wit_world.imports.exit import exit_with_code


def exit_now(code: int) -> NoReturn:
    """Ends the pod. The C library's own exit can only say 0 or 1 in a component."""
    # As for any guest, a failure whose low byte is 0 is reported as 255.
    exit_with_code(code & 0xFF or (255 if code else 0))
    raise AssertionError("exit-with-code returned")


class Run(exports.Run):
    """`wasi:cli/run`."""

    def run(self) -> None:
        _runner_snapshot.resume()
        if code := _runner_command.main():
            exit_now(code)


_runner_snapshot.prepare(exit_now)
# Frozen objects are never scanned, so a collection in a pod leaves the snapshot's pages shared.
gc.collect()
gc.freeze()
