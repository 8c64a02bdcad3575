"""Limits of the API that both of its sides check."""

MAX_ID_LENGTH = 256  # characters
