"""The edgepick command."""
