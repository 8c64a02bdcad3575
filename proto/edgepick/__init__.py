"""The edgepick API."""
