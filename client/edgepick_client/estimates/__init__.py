"""Service times and link rates, learned from a few recent samples."""
