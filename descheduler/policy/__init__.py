"""Reads, unwraps, converts and validates a policy file."""
