"""How fast edgepick serves, simulates and trains. Each module also runs alone."""
