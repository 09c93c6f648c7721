"""Measures the time and memory of `descheduler plan` on generated clusters. Run `python -m bench --help`."""
