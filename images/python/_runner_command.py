"""The `python` command line: runs a script, `-c` or `-m`, and ends as CPython does."""

import atexit
import builtins
import contextlib
import gc
import os
import platform
import runpy
import sys
import traceback
from types import ModuleType

USAGE = "usage: python [-c COMMAND | -m MODULE | SCRIPT | -] [ARG...]"
# Options that ask for what is always so here: no .pyc files, no site, unbuffered output.
IGNORED_OPTIONS = "BEIqsSu"


class UsageError(Exception):
    """The command line is wrong, or names a script that cannot be read."""


def main() -> int:
    """Runs the program that `sys.argv` names, and returns its exit code."""
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module)["__builtins__"] = builtins
    code = 0
    try:
        run(sys.argv[1:], module)
    except UsageError as error:
        print(f"python: {error}", file=sys.stderr)
        code = 2
    except SystemExit as request:
        code = exit_code(request)
    except BaseException as error:  # noqa: BLE001 - this is the interpreter's top level
        report(error)
        code = 1
    shut_down(module)
    return code


def run(arguments: list[str], module: ModuleType) -> None:
    """Reads options up to the first that names a program; what follows is the program's."""
    while arguments and arguments[0].startswith("-") and arguments[0] != "-":
        option, *arguments = arguments
        if option in ("-V", "--version"):
            print("Python", platform.python_version())
            return
        letters = option[1:].lstrip(IGNORED_OPTIONS)
        if not letters:
            continue
        if letters[1:]:
            arguments.insert(0, letters[1:])
        if letters[0] not in "cm" or not arguments:
            raise UsageError(f"cannot use the option {option}\n{USAGE}")
        program, *rest = arguments
        sys.argv = [f"-{letters[0]}", *rest]
        set_path("")
        if letters[0] == "c":
            execute(program, "<string>", module)
        else:
            run_module(program)
        return
    sys.argv = arguments or [""]
    if sys.argv[0] in ("", "-"):
        set_path("")
        execute(sys.stdin.buffer.read(), "<stdin>", module)
    else:
        run_script(sys.argv[0], module)


def run_script(path: str, module: ModuleType) -> None:
    try:
        with open(path, "rb") as script:
            source = script.read()
    except OSError as error:
        raise UsageError(f"can't open file {path!r}: {error.strerror}") from None
    folder = os.path.dirname(os.path.abspath(path))
    set_path(folder)
    # A neighbour such as `queue.py` comes before the library's, which is already imported.
    with contextlib.suppress(OSError):
        for name, extension in map(os.path.splitext, os.listdir(folder)):
            if extension == ".py" and name != "__main__":
                sys.modules.pop(name, None)
    module.__file__ = path
    execute(source, path, module)


def run_module(name: str) -> None:
    """Runs a module from `sys.path`. The snapshot has no source for the library's own."""
    if name.partition(".")[0] in sys.stdlib_module_names:
        raise UsageError(f"-m cannot run the standard library's {name}; import it with -c")
    runpy.run_module(name, run_name="__main__", alter_sys=True)


def set_path(first: str) -> None:
    sys.path[:] = [first, *filter(None, os.environ.get("PYTHONPATH", "").split(":"))]


def execute(source: str | bytes, name: str, module: ModuleType) -> None:
    exec(compile(source, name, "exec", dont_inherit=True), vars(module))  # noqa: S102


def exit_code(request: SystemExit) -> int:
    if request.code is None or isinstance(request.code, int):
        return request.code or 0
    print(request.code, file=sys.stderr)
    return 1


def report(error: BaseException) -> None:
    """Prints an uncaught exception without this file's frames."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    error.__traceback__ = frames
    # The built-in hook would print, too, but only this one shows source lines here.
    hook = traceback.print_exception if sys.excepthook is sys.__excepthook__ else sys.excepthook
    hook(type(error), error, frames)


def shut_down(module: ModuleType) -> None:
    """Runs exit handlers, then drops the program's objects, so that its open files are flushed."""
    atexit._run_exitfuncs()
    # Last defined, first dropped: a finaliser can still use the imports above it.
    names = vars(module)
    while names:
        names.popitem()
    gc.collect()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()
