"""Solves the task."""

from pathlib import Path

limit: int = int(input())
primes: list[int] = [n for n in range(2, limit) if all(n % d for d in range(2, n))]
Path("/out/answer").write_text(f"{sum(primes)}\n")
