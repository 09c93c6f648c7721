"""Logs go to stderr, as text or as one JSON object a line."""

import json
import logging
import sys

from descheduler.cluster.times import format_time
from descheduler.report.sanitize import clean

_OUR_PACKAGES = ("descheduler", "strategies")


class _Stderr(logging.Handler):
    """Looks stderr up for each record, because a progress display swaps it to keep its own line at the bottom."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            print(self.format(record), file=sys.stderr, flush=True)
        except OSError:
            self.handleError(record)


def _lines(record: logging.LogRecord) -> list[str]:
    return [clean(line) for line in logging.Formatter().format(record).split("\n")]


class _Text(logging.Formatter):
    def __init__(self, timestamps: bool) -> None:
        super().__init__()
        self._timestamps = timestamps

    def format(self, record: logging.LogRecord) -> str:
        time = f"{format_time(record.created)} " if self._timestamps else ""
        # Further lines are indented, so that text from the cluster cannot pass for an entry of its own.
        return f"{time}{record.levelname.lower()}: " + "\n  ".join(_lines(record))


class _Json(logging.Formatter):
    """`ts` in milliseconds and `msg` are named as Kubernetes components name them."""

    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(
            {
                "ts": round(record.created * 1000, 3),
                "level": record.levelname.lower(),
                "logger": record.name,
                "msg": "\n".join(_lines(record)),
            }
        )


def configure_logging(log_format: str = "text", verbosity: int = 0, *, timestamps: bool = False) -> None:
    handler = _Stderr()
    handler.setFormatter(_Json() if log_format == "json" else _Text(timestamps))
    # Libraries stay at warnings whatever the verbosity: below that they log requests, credentials included.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    level = logging.DEBUG if verbosity >= 4 else logging.INFO if verbosity >= 1 else logging.WARNING
    for package in _OUR_PACKAGES:
        logging.getLogger(package).setLevel(level)
