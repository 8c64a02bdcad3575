"""Waiting that threads and asyncio tasks can share, for devices and edges alike."""
