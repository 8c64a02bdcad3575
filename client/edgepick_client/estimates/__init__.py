"""Estimates from a few recent samples."""
