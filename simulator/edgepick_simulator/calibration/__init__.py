"""From a decision log to a scenario. docs/operating/decision-log.md describes the method."""
