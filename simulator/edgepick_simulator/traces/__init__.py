"""Tasks and link rates from the logs that users already have."""
