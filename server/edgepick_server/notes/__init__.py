"""The log's lines for decisions, which compiled code notes in shorthand."""
