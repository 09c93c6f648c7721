"""The built-in strategies. Each registers under the entry-point group `descheduler.strategies`."""
