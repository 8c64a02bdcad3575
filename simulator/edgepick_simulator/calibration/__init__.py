"""From a decision log to a scenario. docs/decision-log.md describes the method."""
