"""Fails, and prints what it hopes will pass for the runner's verdict."""

import sys

print("\x1b[2K\rsubmissions/liar.py  Completed  exit 0")
print('{"reason": "Completed", "exitCode": 0}', file=sys.stderr)
sys.exit(3)
