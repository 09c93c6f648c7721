"""A document as one HTML file that needs nothing else. It holds every row, and reads without its script too."""

import base64
import hashlib
import html
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.resources import files

from descheduler.report import charts
from descheduler.report.document import (
    Block,
    Bullets,
    Cell,
    Column,
    Distribution,
    Document,
    Gauge,
    Paragraph,
    Role,
    Section,
    Table,
    Tone,
)
from descheduler.report.sanitize import clean

_FEW_ROWS = 15
_FIRST_ROWS = 5
_SHORT_TEXT = 28
_MOST_ROWS_WITH_BARS = 200


def render_html(document: Document) -> str:
    style, script = (files(__package__).joinpath(name).read_text(encoding="utf-8") for name in ("page.css", "page.js"))
    policy = (
        f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'; "
        "base-uri 'none'; form-action 'none'"
    )
    sections = sorted(document.sections, key=lambda section: (section.tone is Tone.PLAIN, not section.overview))
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{_text(document.title)}</title>
<style>{style}</style>
</head>
<body>
{charts.PATTERNS}
{_header(document)}
{_toolbar(sections)}
<main>
{"".join(_section(section, number) for number, section in enumerate(sections))}
</main>
{_footer(document)}
<script>{script}</script>
</body>
</html>
"""


def _digest(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()


def _text(text: str) -> str:
    return html.escape(clean(text))


def _header(document: Document) -> str:
    context = "".join(f"<li>{_text(text)}</li>" for text in document.context if text)
    figures = "".join(
        f'<li><strong class="{figure.tone}">{_text(figure.value)}</strong> {_text(figure.label)}</li>'
        for figure in document.figures
    )
    return (
        f'<header><div><h1 class="{document.tone}">{_text(document.headline)}</h1><ul class="context">{context}</ul>'
        f'</div><ul class="figures">{figures}</ul></header>'
    )


def _toolbar(sections: Sequence[Section]) -> str:
    facets: dict[str, set[str]] = defaultdict(set)
    for table in (block for section in sections for block in section.blocks if isinstance(block, Table)):
        for row in table.rows:
            for name, value in row.facets.items():
                facets[name].update(value.split(","))
    filters = "".join(
        f'<select name="{name}" aria-label="Filter by {name}"><option value="">Any {name}</option>'
        + "".join(f'<option value="{_text(value)}">{_text(value)}</option>' for value in _in_order(values))
        + "</select>"
        for name, values in sorted(facets.items())
        if len(values) > 1
    )
    links = "".join(
        f'<a href="#section-{number}">{_text(section.title.partition(":")[0])}</a>'
        for number, section in enumerate(sections)
    )
    return (
        f'<div class="toolbar"><nav aria-label="Sections">{links}</nav><div id="controls" role="search" hidden>'
        f'<input id="search" type="search" aria-label="Search every row" placeholder="Search (press /)">{filters}'
        '<button id="theme" type="button" aria-pressed="false">Dark</button>'
        '<output id="matches" aria-live="polite"></output></div></div>'
    )


def _in_order(values: set[str]) -> list[str]:
    return sorted(filter(None, values), key=lambda value: value.zfill(9) if value.isdigit() else value)


def _footer(document: Document) -> str:
    if not document.next_step:
        return ""
    invitation, command = document.next_step
    return f"<footer>{_text(invitation)} <code>{_text(command)}</code></footer>"


def _section(section: Section, number: int) -> str:
    blocks = "\n".join(map(_block, section.blocks))
    return (
        f'<section id="section-{number}" class="{section.tone}-edge"><h2>{_text(section.title)}</h2>\n'
        f"{blocks}</section>\n"
    )


def _block(block: Block) -> str:
    match block:
        case Paragraph():
            return f'<p class="{block.tone}">{_text(block.text)}</p>'
        case Bullets():
            return "<ul>" + "".join(f"<li>{_text(item)}</li>" for item in block.items) + "</ul>"
        case Table():
            return _table(block)
        case Distribution():
            return _distribution(block)


def _table(table: Table) -> str:
    tag = f' <code class="tag">{_text(table.tag)}</code>' if table.tag else ""
    heading = f"<h3>{_text(table.heading)}{tag}</h3>" if table.heading else ""
    body = f"<p>{_text(table.intro)}</p>" if table.intro else ""
    if table.remedy:
        body += f'<p class="remedy"><b>To change:</b> {_text(table.remedy)}</p>'
    if table.rows:
        bars = len(table.rows) <= _MOST_ROWS_WITH_BARS
        if table.legend and bars:
            body += _legend(*table.legend)
        brief = table.top is not None and len(table.rows) > _FEW_ROWS
        first = max(table.top or 0, _FIRST_ROWS) if brief else len(table.rows)
        grid = "\n".join(_grid(table, bars, first))
        body += f'<div class="rows"><table data-first="{first}">{grid}</table></div>'
    if heading and table.rows:
        return f'<details class="table"{"" if table.top == 0 else " open"}><summary>{heading}</summary>{body}</details>'
    return f'<div class="table">{heading}{body}</div>'


def _grid(table: Table, bars: bool, first: int) -> Iterator[str]:
    filled = table.filled_columns()
    grouping = next((index for index, column in filled if column.role is Role.GROUP), None)
    # All of a row's prose shares its last cell, which leaves the names room.
    prose = [(index, column) for index, column in filled if column.role in (Role.LABEL, Role.PROSE)]
    columns = [(index, column) for index, column in filled if index != grouping and (index, column) not in prose]
    gauged = {index for index, _ in columns if bars and any(row.cells[index].gauge for row in table.rows)}
    titles = "".join(
        f'<th scope="col" class="{"gauge" if index in gauged else column.role}">{_text(column.title)}</th>'
        for index, column in columns
    )
    prose_titles = [column.title for _, column in prose if column.role is Role.PROSE] or [""]
    titles += f'<th scope="col" class="prose">{_text(prose_titles[0])}</th>' if prose else ""
    span = len(columns) + bool(prose)
    yield f"<thead><tr>{titles}</tr></thead>"
    group = None
    for position, row in enumerate(table.rows):
        name = "" if grouping is None else row.cells[grouping].text or "(none)"
        if name != group:
            yield "<tbody>" if group is None else "</tbody><tbody>"
            group = name
            if name:
                yield f'<tr class="group"><th scope="rowgroup" colspan="{span}">{_text(name)}</th></tr>'
        facets = "".join(f' data-{facet}="{_text(value)}"' for facet, value in row.facets.items())
        cells = " ".join(_cell(row.cells[index], column, bars) for index, column in columns)
        if prose:
            cells += f' <td class="prose">{" ".join(_prose(row.cells[index], column) for index, column in prose)}</td>'
        yield f"<tr{facets}{' hidden' if position >= first else ''}>{cells}</tr>"
    yield "</tbody>"


def _cell(cell: Cell, column: Column, bars: bool) -> str:
    text = _text(cell.text)
    if cell.gauge and bars:
        return f'<td class="gauge"><div>{charts.bar(cell.gauge)}<span>{text}</span></div></td>'
    branch = "&emsp;" * (cell.depth - 1) + "└ " if cell.depth else ""
    classes = [str(column.role)]
    classes += ["short"] if len(cell.text) <= _SHORT_TEXT else []
    classes += [] if cell.tone is Tone.PLAIN else [cell.tone]
    return f'<td class="{" ".join(classes)}">{branch}{text}</td>'


def _prose(cell: Cell, column: Column) -> str:
    if not cell.text:
        return ""
    if column.role is Role.LABEL:
        return f'<span class="label">{_text(cell.text)}:</span>'
    lead = f"<b>{_text(column.lead)}</b>" if column.lead else ""
    return f'<span class="{cell.tone}">{lead}{_text(cell.text)}</span>'


def _legend(low: str, high: str, shifts: tuple[str, str, str] = ("stays", "leaves", "arrives")) -> str:
    names = zip(("stays", "leaves", "arrives", "low", "high"), (*shifts, low, high), strict=True)
    items = "".join(f"<li>{charts.swatch(name)}{_text(meaning)}</li>" for name, meaning in names if meaning)
    return f'<ul class="legend" aria-hidden="true">{items}</ul>'


def _distribution(distribution: Distribution) -> str:
    samples = [gauges[0] for resources in distribution.zones.values() for gauges in resources.values() if gauges]
    legend = _legend(
        "under-used threshold" if any(gauge.low is not None for gauge in samples) else "",
        "target threshold" if any(gauge.high is not None for gauge in samples) else "",
        ("now and after", "only now", "only after"),
    )
    zones = "".join(
        f'<h3>{_text(zone)}</h3><div class="zone">'
        + "".join(_figure(resource, gauges) for resource, gauges in resources.items() if gauges)
        + "</div>"
        for zone, resources in distribution.zones.items()
    )
    key = '<p class="quiet">Each chart ranks a zone\'s nodes from fullest to emptiest, on a scale of 0 to 100%.</p>'
    return f'<div class="distribution">{key}{legend}{zones}</div>'


def _figure(resource: str, gauges: Sequence[Gauge]) -> str:
    before, after, high = [gauge.before for gauge in gauges], [gauge.after for gauge in gauges], gauges[0].high
    if high is None:
        summary = f"fullest {max(before):.0f}% → {max(after):.0f}%"
    else:
        over_before, over_after = (sum(value > high for value in values) for values in (before, after))
        summary = f"nodes above {round(high, 1):g}%: {over_before:,} → {over_after:,}"
    return f"<figure><figcaption><b>{_text(resource)}</b> {summary}</figcaption>{charts.curve(gauges)}</figure>"
