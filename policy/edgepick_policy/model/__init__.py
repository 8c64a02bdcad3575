"""The words of the problem: time, the objective, placements, and a query as routes."""
