"""Metrics, health and the decision log."""
