"""Go durations and RFC 3339 times, as seconds."""

import re
from datetime import UTC, datetime
from functools import lru_cache

_UNITS = {"ns": 1e-9, "us": 1e-6, "\u00b5s": 1e-6, "\u03bcs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_PART = re.compile(rf"([0-9]{{1,19}}(?:\.[0-9]{{0,19}})?|\.[0-9]{{1,19}})({'|'.join(_UNITS)})")
_LONGEST = 2**63 / 1e9


def parse_duration(text: str) -> float:
    """Read a Go duration. Negative ones are refused: no setting here has a use for them."""
    body = text.strip().removeprefix("+")
    if body == "0":
        return 0.0
    parts = _PART.findall(body) if len(body) <= 200 else []
    seconds: float = sum(float(number) * _UNITS[unit] for number, unit in parts)
    if not parts or "".join(number + unit for number, unit in parts) != body or seconds > _LONGEST:
        raise ValueError(f"{text[:40]!r} is not a duration such as 90s, 10m or 1h30m (the units are h, m, s and ms)")
    return seconds


def format_duration(seconds: float) -> str:
    """The two largest units, for people: 3d4h, 1h30m, 45s."""
    left = max(0, round(seconds))
    parts: list[str] = []
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)):
        count, left = divmod(left, size)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2]) or "0s"


@lru_cache(maxsize=4096)
def parse_time(text: str) -> float:
    """Seconds since the epoch. A time without a zone is UTC."""
    try:
        moment = datetime.fromisoformat(text.upper())
        # Converting refuses a time outside the years 1 to 9999 in UTC, which could not be printed again.
        return (moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        raise ValueError(f"{text[:40]!r} is not a time such as 2026-01-31T09:00:00Z") from None


def optional_time(text: str | None) -> float | None:
    return parse_time(text) if text else None


def format_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds").replace("+00:00", "Z")
