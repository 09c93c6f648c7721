"""The two kinds of failure that reach the user as a message and an exit status, never as a traceback."""


class InputError(Exception):
    """Bad usage, policy or snapshot. Nothing was evicted. Exit status 2."""


class RunError(Exception):
    """The cluster could not be read, or the run could not go on. Exit status 1."""
