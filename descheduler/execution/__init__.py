"""Carries a plan out, once or on an interval."""
