"""The edge's side of the SDK."""
