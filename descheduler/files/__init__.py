"""Reads text and YAML as people really save them, within stated limits."""
