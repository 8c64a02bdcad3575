"""Studies that play many scenarios: sweeps, and the sizing of a site."""
