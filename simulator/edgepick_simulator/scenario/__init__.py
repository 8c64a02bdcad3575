"""Scenario files: their keys, their checks and the built-in ones."""
