"""Styled words, wrapped to a terminal's width and fitted to its character set.

rich's own wrapping would fold or crop a long pod name, and it must stay whole to be pasted into `explain`.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from rich.cells import cell_len
from rich.color import ColorSystem
from rich.style import Style

from descheduler.report.sanitize import clean

_ASCII = str.maketrans(
    {"→": "->", "…": "...", "─": "-", "└": "`", "█": "#", "·": ".", "✓": "+", "✗": "x", "×": "x", "–": "-", "−": "-"}
    | {"≤": "<=", "≥": ">="}
)


class Span(NamedTuple):
    text: str
    style: str = ""


Line = list[Span]


def width_of(spans: Iterable[Span]) -> int:
    return sum(cell_len(span.text) for span in spans)


@dataclass(frozen=True)
class Terminal:
    width: int = 80
    colour: bool = False
    unicode: bool = True

    def span(self, text: str, style: str = "") -> Span:
        text = clean(text)
        if not self.unicode:
            text = text.translate(_ASCII).encode("ascii", "backslashreplace").decode()
        return Span(text, style)

    def words(self, text: str, style: str = "") -> list[Span]:
        return [Span(word, style) for word in self.span(text).text.split()]

    def wrap(self, spans: Sequence[Span], indent: int, hang: int | None = None) -> Iterator[Line]:
        """Spans joined by spaces. One that is longer than a line runs over, unbroken."""
        line: Line = []
        used = 0
        for span in spans:
            size = cell_len(span.text)
            if line and used + 1 + size <= self.width:
                line += [Span(" ", span.style if span.style == line[-1].style else ""), span]
                used += 1 + size
                continue
            if line:
                yield line
                indent = indent if hang is None else hang
            line = [Span(" " * indent), Span(span.text.lstrip(), span.style)]
            used = width_of(line)
        if line:
            yield line

    def draw(self, lines: Iterable[Line]) -> str:
        return "".join(self._draw_line(line).rstrip() + "\n" for line in lines)

    def _draw_line(self, line: Line) -> str:
        if not self.colour:
            return "".join(span.text for span in line)
        return "".join(
            Style.parse(style or "none").render("".join(span.text for span in run), color_system=ColorSystem.STANDARD)
            for style, run in groupby(line, key=lambda span: span.style)
        )
