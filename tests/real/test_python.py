"""The Python image behaves as `python` does, and the grader gives true reasons."""

import shutil
from pathlib import Path

from harness import RunnerTest, produce

# Each prints "ok".
PROGRAMS = {
    "library": "import decimal, json, re, zlib, xml.dom.minidom; print(json.loads('\"ok\"'))",
    "codecs": "print(b'ok'.decode('cp1252'))",
    "asyncio": "import asyncio; print(asyncio.run(asyncio.sleep(0.01, 'ok')))",
    "tempfile": "import tempfile; f = tempfile.TemporaryFile('w+'); f.write('ok'); f.seek(0); print(f.read())",
    "atexit": "import atexit; atexit.register(print, 'ok')",
    "finaliser": "class A:\n def __del__(self): print('ok')\na = A()",
    "clock": "import time; assert 0 <= time.process_time() < 1000; print('ok')",
    "main": "import __main__, pickle\nclass A: pass\npickle.loads(pickle.dumps(A())); print('ok')",
    "recursion": "import functools\nf = functools.cache(lambda n: f(n - 1) if n else 'ok')\nprint(f(400))",
}

# Each with its exit code, and part of its log.
FAILURES = {
    "raise SystemExit(200)": ("200", ""),
    "import os; print('kept', end=''); os._exit(3)": ("3", "kept"),
    "import sys; print('kept'); sys.exit(256)": ("255", "kept"),
    "import sys; sys.exit('message')": ("1", "message"),
    "1 / 0": ("1", "ZeroDivisionError"),
    "def f(": ("1", "SyntaxError"),
    "def f(): f()\nf()": ("1", "RecursionError"),
}


class Python(RunnerTest):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        cls.add_image("python", produce("python/build.sh"))

    def test_programs(self) -> None:
        for name, program in PROGRAMS.items():
            with self.subTest(name):
                self.assertEqual(self.run_job("python", "--", "-c", program).stdout, "ok\n")

    def test_failures_have_their_own_exit_codes(self) -> None:
        for program, (code, logged) in FAILURES.items():
            with self.subTest(program):
                done = self.run_job("python", "--", "-c", program, code=1)
                self.assertEqual([pod["exit_code"] for pod in self.pods("python")], [code])
                self.assertIn(logged, done.stderr)
                self.assertNotIn("_runner_", done.stderr)

    def test_output_is_not_held_back_by_a_pod_that_is_killed(self) -> None:
        self.run_job("python", "--fuel=100M", "--", "-c", "print(6 * 7, end='')\nwhile 1: pass", code=1)
        self.assertEqual(self.runner("logs", "job/python").stdout, "42")

    def test_each_pod_has_fresh_randomness(self) -> None:
        program = "import random, uuid; print(random.random(), uuid.uuid4())"
        self.assertEqual(
            len(set(self.run_job("python", "--replicas=4", "--", "-c", program).stdout.split())), 8
        )

    def test_a_script_has_its_arguments_variables_and_neighbours(self) -> None:
        app = self.folder / "app"
        app.mkdir()
        (app / "queue.py").write_text("OWN = 'own'")
        (app / "main.py").write_text("import os, queue, sys; print(queue.OWN, os.environ['A'], sys.argv)")
        done = self.run_job("python", "--mount=app:/app:ro", "--env=A=b", "--", "-u", "/app/main.py", "-c")
        self.assertEqual(done.stdout, "own b ['/app/main.py', '-c']\n")

    def test_the_grader_example_with_thirty_scripts(self) -> None:
        example = self.copy_example("grader")
        submissions = example / "submissions"
        failures = {
            "crasher": "Error",
            "flooder": "StorageExceeded",
            "hog": "OOMKilled",
            "liar": "Error",
            "sleeper": "DeadlineExceeded",
            "snooper": "Error",
            "spinner": "OutOfFuel",
        }
        copies = [f"copy {n} é $(x)" for n in range(21)]
        for name in copies:
            shutil.copy(submissions / "correct.py", submissions / f"{name}.py")
        answers = dict.fromkeys(["correct", *copies], "76127\n") | {"wrong": "76128\n"}

        self.runner("apply", "--replace", str(example / "job.yaml"), code=1)

        reasons = [(Path(pod["input"]).stem, pod["reason"]) for pod in self.pods("grader")]
        self.assertEqual(len(reasons), 30)
        self.assertEqual(dict(reasons), failures | dict.fromkeys(answers, "Completed"))
        self.assertEqual({path.parent.stem: path.read_text() for path in example.rglob("answer")}, answers)
