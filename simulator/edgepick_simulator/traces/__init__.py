"""Tasks from the logs that users already have."""
