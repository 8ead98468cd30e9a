"""Holds its slot without computing."""

import time

time.sleep(3600)
