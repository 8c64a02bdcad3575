"""What the benchmarks share: queries, servers on loopback, callers and tables."""
