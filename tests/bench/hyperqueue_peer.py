"""Runs PROGRAM as COUNT HyperQueue tasks, and prints the seconds taken: `PROGRAM COUNT`."""

# HyperQueue has no types, and may not be installed.
# mypy: disable-error-code="import-not-found, import-untyped"

import sys
import time
from pathlib import Path

from hyperqueue import Job
from hyperqueue.cluster import LocalCluster, WorkerConfig


def main(program: str, count: int) -> None:
    with LocalCluster(str(Path("hyperqueue").absolute()), WorkerConfig()) as cluster:
        client = cluster.client()
        job = Job()
        tasks = [job.program([program], stdout=None, stderr=None) for _ in range(count)]
        # The client looks only once a second, so a last task marks the end.
        job.program(["touch", "ended"], deps=tasks, stdout=None, stderr=None)
        started = time.time()
        # This raises if a task fails.
        client.wait_for_jobs([client.submit(job)])
        print(Path("ended").stat().st_mtime - started)


main(sys.argv[1], int(sys.argv[2]))
