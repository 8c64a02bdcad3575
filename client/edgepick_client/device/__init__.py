"""The device's side of the SDK."""
