"""Draws an episode from a scenario: its fleet, links and tasks."""
