"""Judges proposals: protections, limits, budgets and safeguards."""
