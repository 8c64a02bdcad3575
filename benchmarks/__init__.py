"""Measurements of edgepick. Run them as modules from the top of a checkout: `python -m benchmarks.speed`."""
