"""Scenarios, traces, queues, scores and the hindsight bound."""
