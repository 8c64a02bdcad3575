"""The model of each discipline, a module for each. They offer the same functions: see dispatch.py."""
