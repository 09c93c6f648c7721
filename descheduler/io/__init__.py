"""The outside world: the API server, metrics sources and dump files."""
