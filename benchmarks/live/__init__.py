"""Small fleets of real processes on loopback, whose speeds are sleeps."""
