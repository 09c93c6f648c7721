"""The Markdown report, read back by a CommonMark parser with tables."""

import re

import pytest
from markdown_it import MarkdownIt

from descheduler.report.as_markdown import render_markdown
from descheduler.report.views import view
from tests.support import results


def tokens(result):
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(render_markdown(view(result)))
    return [token for block in blocks for token in block.children or [block]]


def structure(result):
    return [token.type for token in tokens(result) if token.type not in ("text", "code_inline")]


def test_an_eviction_is_a_table_row():
    markdown = render_markdown(view(results.report(evictions=[results.eviction()])))
    assert markdown.startswith("## Dry run: 1 pod would be evicted")
    assert "| Wave 1 | `shop/web-1` | node-1 | node-3 | LowNodeUtilization | node-1 is at 90% cpu" in markdown


@pytest.mark.parametrize(
    "markup",
    ["|x|", "\\|", "` ``a", " *a* __b__ ~~c~~", " [a](b) ![c](d)", "</details><b>", " &amp;", "\n\n# a", " <!--", "\\"],
)
def test_markup_in_names_stays_text(markup):
    for result in results.every_kind():
        marked = results.with_text(result, markup)
        assert structure(marked) == structure(results.with_text(result, "x" * len(markup)))
        assert " ".join(markup.split()) in "".join(token.content for token in tokens(marked))


@pytest.mark.parametrize(
    "start", ["# a", "- a", "1. a", "2) a", "+ a", "> a", "---", "===", "```", "    code!", "1.5 a"]
)
def test_text_cannot_open_a_block(start):
    report = results.report(stopped=start, warnings=[start])
    assert structure(report) == structure(results.report(stopped="a", warnings=["a"]))
    assert "".join(token.content for token in tokens(report)).count(start.strip()) == 2


def test_github_finds_no_mention_link_or_emoji_outside_code():
    report = results.with_text(results.full_report(), " @team #12 :smile: https://a.test (www.a.test) $x$")
    prose = " ".join(token.content for token in tokens(report) if token.type == "text")
    assert not re.search(r"@team|#12|:smile:|https:|www\.|\$", prose)


def test_a_big_report_fits_in_a_comment_unless_every_row_is_asked_for():
    document = view(results.big_report(nodes=100, skips=1000, evictions=100))
    assert len(render_markdown(document)) <= 65_536
    assert "more: see `--all`" in render_markdown(document)
    assert render_markdown(document, show_all=True).count("| `team-") == 1000
