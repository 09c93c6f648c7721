"""Collects what is wrong with a policy, so that it is all reported at once, each thing at its place."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import NoReturn

from descheduler.errors import InputError
from descheduler.files.tree import Node, format_path

MAX_ERRORS = 100
MAX_WARNINGS = 500


class Problems:
    def __init__(self, file: str, mending: bool = False) -> None:
        self.file = file
        self.mending = mending
        """Whether a mistake with one plain mend is mended, as `migrate` does, or refused."""
        self.errors_seen = 0
        """Counts repeats too, so that a step can tell whether it added any."""
        self._errors: dict[str, tuple[int, int]] = {}
        self._warnings: dict[str, tuple[int, int]] = {}

    def error(self, node: Node, message: str) -> None:
        self.errors_seen += 1
        self._errors[self._locate(node, message)] = (node.line, node.inner_line)
        if len(self._errors) >= MAX_ERRORS:
            self._raise()

    def warn(self, node: Node, message: str) -> None:
        self._warnings[self._locate(node, message)] = (node.line, node.inner_line)
        if len(self._warnings) > MAX_WARNINGS:
            raise InputError("\n".join([f"{self.file}: over {MAX_WARNINGS} warnings, such as", *self.warnings[:10]]))

    def stop(self, node: Node, message: str) -> NoReturn:
        """An error after which nothing more can be checked."""
        self.error(node, message)
        self._raise()

    def raise_errors(self) -> None:
        if self._errors:
            self._raise()

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(sorted(self._warnings, key=self._warnings.__getitem__))

    def _raise(self) -> NoReturn:
        lines = sorted(self._errors, key=self._errors.__getitem__)
        if len(lines) > 1:
            count = f"the first {MAX_ERRORS}" if len(lines) >= MAX_ERRORS else len(lines)
            lines.insert(0, f"{count} problems in {self.file}")
        raise InputError("\n".join(lines))

    def _locate(self, node: Node, message: str) -> str:
        place = f"{self.file}:{node.line}"
        if node.inner_line:
            place += f" (line {node.inner_line} of that string)"
        text = ": ".join(part for part in (place, format_path(node.path), message) if part)
        return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def shown(node: Node) -> str:
    """A value, short enough for a message."""
    if isinstance(node.value, dict | list):
        return "a mapping" if isinstance(node.value, dict) else "a list"
    if node.value is None:
        return "empty"
    return repr(node.value[:60]) if isinstance(node.value, str) else node.text or str(node.value)


def same_word(word: str, choices: Iterable[str]) -> str | None:
    """The choice that differs only in letter case, hyphens or underscores."""
    folded = _fold(word)
    matches = [choice for choice in choices if _fold(choice) == folded]
    return matches[0] if len(matches) == 1 else None


def closest(word: str, choices: Iterable[str], cutoff: float = 0.75) -> str | None:
    by_folded = {_fold(choice): choice for choice in choices}
    matches = get_close_matches(_fold(word[:100]), by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def suggestion(word: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    if guess := closest(word, choices):
        return f"did you mean {guess}?"
    return f"use one of {', '.join(choices)}" if choices else "nothing can be set here"


def _fold(word: str) -> str:
    return word.replace("-", "").replace("_", "").lower()
