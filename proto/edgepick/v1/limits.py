"""Limits of the API that both of its sides check."""

MAX_ID_LENGTH = 256  # characters
MAX_AHEAD_SECONDS = 60.0
