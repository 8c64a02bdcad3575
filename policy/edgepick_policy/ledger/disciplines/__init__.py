"""The model of each discipline, a module for each. dispatch.py lists what they must answer."""
