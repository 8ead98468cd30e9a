"""Runs the `runner` binary that $RUNNER names, on programs that other people built."""

import csv
import io
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Its compile cache is kept between runs, which saves minutes.
HOME = ROOT / "target" / "real-home"
# Long enough for an unoptimised build to compile the largest module on a busy machine.
COMMAND_SECONDS_MAX = 1500


def produce(script: str, *arguments: str) -> str:
    """Runs one of the scripts in images/, and returns the path of its module."""
    return subprocess.check_output([ROOT / "images" / script, *arguments], text=True).strip()


def forget_all_but_the_cache() -> None:
    for path in set(HOME.glob("*")) - {HOME / "cache"}:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


class RunnerTest(unittest.TestCase):
    """Gives each class a folder to work in and a daemon, and cleans up after it."""

    folder: Path

    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.addClassCleanup(forget_all_but_the_cache)
        cls.addClassCleanup(cls.runner, "stop")

    @classmethod
    def runner(cls, *arguments: str, code: int = 0) -> subprocess.CompletedProcess[str]:
        """Runs one command, which must exit with `code`."""
        done = subprocess.run(
            [os.environ["RUNNER"], *arguments],
            cwd=cls.folder,
            env=os.environ | {"RUNNER_HOME": str(HOME)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=COMMAND_SECONDS_MAX,
            check=False,
        )
        if done.returncode != code:
            raise AssertionError(f"{arguments} exited {done.returncode}:\n{done.stderr[-4000:]}")
        return done

    @classmethod
    def add_image(cls, name: str, module: str) -> None:
        cls.runner("image", "add", name, module)

    @classmethod
    def copy_example(cls, name: str) -> Path:
        outputs = shutil.ignore_patterns("results", "pictures")
        return Path(shutil.copytree(ROOT / "guest-examples" / name, cls.folder / name, ignore=outputs))

    def run_job(self, image: str, *arguments: str, code: int = 0) -> subprocess.CompletedProcess[str]:
        """`runner run` with default limits, as a job named after its image."""
        return self.runner("run", image, f"--image={image}", "--replace", *arguments, code=code)

    def pods(self, job: str) -> list[dict[str, str]]:
        table = self.runner("get", "pods", "-l", f"job-name={job}", "-o", "csv").stdout
        return list(csv.DictReader(io.StringIO(table)))
