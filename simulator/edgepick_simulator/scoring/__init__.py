"""Runs policies side by side, and scores them beside the bound."""
