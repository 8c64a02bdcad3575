"""What a program that listens raises for a mistake in its settings."""


class BadSetting(Exception):
    """Its message names the option or the file, and the cause."""
