"""The policies that need no learning."""
