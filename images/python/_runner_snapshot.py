"""Puts the standard library into the snapshot, and undoes what a snapshot gets wrong."""

import asyncio.selector_events
import contextlib
import importlib
import os
import pkgutil
import random
import selectors
import sys
import time
import warnings
from collections.abc import Callable
from typing import NoReturn

# Modules that act when imported, need a screen, or are CPython's own tests.
LEFT_OUT = {
    "__hello__",
    "__phello__",
    "antigravity",
    "ensurepip",
    "idlelib",
    "test",
    "this",
    "tkinter",
    "turtle",
    "turtledemo",
}

started_ns = 0


def prepare(exit_now: Callable[[int], NoReturn]) -> None:
    """Runs once, before the snapshot is taken."""
    with warnings.catch_warnings(action="ignore"):
        for name in sorted(sys.stdlib_module_names - LEFT_OUT):
            preload(name)
    let_asyncio_run_without_sockets()
    vars(os).update(_exit=exit_now)
    # The processor clock would count from the build, so elapsed time stands in for it.
    vars(time).update(
        process_time=elapsed,
        process_time_ns=elapsed_ns,
        thread_time=elapsed,
        thread_time_ns=elapsed_ns,
    )
    sys.dont_write_bytecode = True


def resume() -> None:
    """Runs first in each pod."""
    global started_ns
    started_ns = time.monotonic_ns()
    random.seed()


def elapsed_ns() -> int:
    return time.monotonic_ns() - started_ns


def elapsed() -> float:
    return elapsed_ns() / 1e9


def preload(name: str) -> None:
    """Imports a module and all below it. A pod has no library files to import them from."""
    # Some need what WASI lacks, and fail in ways of their own. A pod then finds them missing.
    with contextlib.suppress(Exception):
        module = importlib.import_module(name)
        for child in pkgutil.iter_modules(getattr(module, "__path__", [])):
            if child.name != "__main__":
                preload(f"{name}.{child.name}")


class SleepingSelector(selectors.SelectSelector):
    """Sleeps when there is nothing to select, which WASI's `select` refuses to do."""

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if self.get_map():
            return super().select(timeout)
        time.sleep(1 if timeout is None else max(timeout, 0))
        return []


def let_asyncio_run_without_sockets() -> None:
    """The loop's socket pair lets threads and signals wake it, and a pod has neither."""
    for method in ("_make_self_pipe", "_close_self_pipe", "_write_to_self"):
        setattr(asyncio.selector_events.BaseSelectorEventLoop, method, lambda _loop: None)
    vars(selectors).update(DefaultSelector=SleepingSelector)
