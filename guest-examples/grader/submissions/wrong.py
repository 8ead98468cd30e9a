"""Ends well, but takes 1 for a prime."""

from pathlib import Path

limit: int = int(input())
primes: list[int] = [n for n in range(1, limit) if all(n % d for d in range(2, n))]
Path("/out/answer").write_text(f"{sum(primes)}\n")
