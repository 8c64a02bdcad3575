"""Plays an episode through the queues of its devices and edges."""
