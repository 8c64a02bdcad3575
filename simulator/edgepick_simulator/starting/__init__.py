"""Writes a scenario to start from, with what a log shows of its tasks."""
