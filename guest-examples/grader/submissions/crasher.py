"""Divides by zero."""

limit: int = int(input())
print([n for n in range(2, limit) if all(n % d for d in range(n))])
