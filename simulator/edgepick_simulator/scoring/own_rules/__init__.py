"""Rules that a user writes in plain Python. See docs/simulating/python.md."""
