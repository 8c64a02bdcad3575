"""What the speed benchmarks share: queries, servers on loopback, callers and tables."""
