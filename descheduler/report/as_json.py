"""`--output json`: the result model as it is."""

import json
import re

import msgspec

from descheduler.decisions.results import Result

_BEYOND_ASCII = re.compile(r"[\x7f-\U0010ffff]+")


def render_json(result: Result) -> str:
    """Pure ASCII: nothing is lost, and no control character reaches a terminal or a log unescaped."""
    text = msgspec.json.format(msgspec.json.encode(result), indent=2).decode()
    return _BEYOND_ASCII.sub(lambda match: json.dumps(match[0])[1:-1], text) + "\n"
