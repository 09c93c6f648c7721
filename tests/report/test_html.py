"""The HTML report, in a real browser."""

import os

import pytest

from descheduler.report.as_html import render_html
from descheduler.report.views import view
from tests.support import results
from tests.support.browser import Browser, find_chromium

VISIBLE_NAMES = "[...document.querySelectorAll('td.name')].filter(e => e.checkVisibility()).map(e => e.textContent)"
BACKGROUND = "getComputedStyle(document.body).backgroundColor"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = find_chromium()
    if not program:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("the HTML report is tested in Chromium, which is not on PATH")
    browser = Browser(program, tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


@pytest.fixture
def show(browser, tmp_path):
    def show(result, **window):
        page = tmp_path / f"{len(list(tmp_path.iterdir()))}.html"
        page.write_text(render_html(view(result)), encoding="utf-8")
        browser.open(page, **window)
        return page

    return show


def assert_no_complaints(browser):
    assert browser.reported("Log.entryAdded") == []
    assert browser.reported("Runtime.exceptionThrown") == []


def test_every_view_loads_alone_and_keeps_markup_in_names_as_text(browser, show):
    markup = """"'></td></title></option></script><marquee x="">&amp;"""
    for result in results.every_kind():
        show(results.with_text(result, "-" * len(markup)))
        elements = browser.evaluate("document.querySelectorAll('*').length")
        page = show(results.with_text(result, markup))
        assert browser.evaluate("document.querySelectorAll('*').length") == elements
        assert markup in browser.evaluate("document.querySelector('td.name').textContent")
        assert [sent["request"]["url"] for sent in browser.reported("Network.requestWillBeSent")] == [page.as_uri()]
        assert_no_complaints(browser)


def test_the_content_security_policy_stops_any_other_script_or_resource(browser, show):
    show(results.full_report())
    refused = browser.evaluate("""new Promise(done => {
        const refused = [];
        document.addEventListener("securitypolicyviolation", event => {
            if (refused.push(event.effectiveDirective) === 2) done(refused.sort());
        });
        document.body.append(Object.assign(document.createElement("script"), {textContent: "window.ran = true"}));
        document.body.append(Object.assign(new Image(), {src: "data:,"}));
    })""")
    assert refused == ["img-src", "script-src-elem"]
    assert browser.evaluate("window.ran") is None


def test_search_and_filters_work_from_the_keyboard(browser, show):
    show(results.full_report())
    everything = browser.evaluate(VISIBLE_NAMES)
    assert "data/agent-x" not in everything

    browser.press("/", *"AGENT")
    assert browser.evaluate(VISIBLE_NAMES) == ["data/agent-x"]
    browser.press("Escape", *"wouldreturn")
    assert browser.evaluate(VISIBLE_NAMES) == ["data/cache-1"]
    browser.press("x")
    assert browser.evaluate("document.getElementById('matches').textContent") == "0 rows match"
    browser.press("Escape")
    assert browser.evaluate(VISIBLE_NAMES) == everything

    browser.press("Tab", *"ml")
    assert browser.evaluate(VISIBLE_NAMES) == ["ml/train"]
    assert_no_complaints(browser)


def test_the_theme_follows_the_system_until_it_is_switched(browser, show):
    show(results.full_report(), scheme="light")
    light = browser.evaluate(BACKGROUND)
    show(results.full_report(), scheme="dark")
    assert browser.evaluate(BACKGROUND) != light
    browser.evaluate("document.getElementById('theme').focus()")
    browser.press("Enter")
    assert browser.evaluate(BACKGROUND) == light


def test_a_narrow_window_scrolls_tables_and_not_the_page(browser, show):
    show(results.big_report(nodes=20, skips=20, evictions=5), width=380)
    assert browser.evaluate("document.documentElement.scrollWidth") == 380


def test_without_scripts_every_row_shows(browser, show):
    browser.call("Emulation.setScriptExecutionDisabled", value=True)
    try:
        show(results.big_report(nodes=40, skips=0, evictions=0))
        assert len(browser.evaluate(VISIBLE_NAMES)) == 40
    finally:
        browser.call("Emulation.setScriptExecutionDisabled", value=False)


def test_a_big_cluster_opens_short_and_every_row_can_be_found(browser, show):
    show(results.big_report(nodes=5000, skips=20000))
    shown = len(browser.evaluate(VISIBLE_NAMES))
    assert shown < 50
    assert browser.evaluate("document.querySelectorAll('.zone').length") == 3

    browser.evaluate("document.querySelector('.more').focus()")
    browser.press("Enter")
    assert len(browser.evaluate(VISIBLE_NAMES)) == shown + 200

    browser.press("/")
    browser.call("Input.insertText", text="worker-5f6d8-19999")
    assert browser.evaluate(VISIBLE_NAMES) == ["team-39/worker-5f6d8-19999"]
    assert_no_complaints(browser)
