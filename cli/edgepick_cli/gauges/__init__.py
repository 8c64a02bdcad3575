"""Reads an edge's load from its Prometheus page, and relays it to the service."""
