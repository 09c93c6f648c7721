import json
import logging

import pytest

from descheduler.cli.logs import configure_logging

OURS, THEIRS = logging.getLogger("descheduler.anything"), logging.getLogger("urllib3")


@pytest.fixture(autouse=True)
def restore_logging(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    yield
    logging.captureWarnings(False)
    for package in ("descheduler", "strategies"):
        logging.getLogger(package).setLevel(logging.NOTSET)


def test_a_message_can_neither_steer_the_terminal_nor_forge_an_entry(capsys):
    configure_logging()
    OURS.warning("webhook said: %s", "no\x1b[2J\r\nerror: forged")
    assert capsys.readouterr().err == "warning: webhook said: no[2J \n  error: forged\n"


def test_json_is_one_object_a_line(capsys):
    configure_logging("json")
    OURS.error('first "line"\nsecond\x07')
    (line,) = capsys.readouterr().err.splitlines()
    entry = json.loads(line)
    assert (entry["level"], entry["msg"]) == ("error", 'first "line"\nsecond')


@pytest.mark.parametrize(("verbosity", "shown"), [(0, []), (3, ["info"]), (10, ["info", "debug"])])
def test_verbosity_opens_up_our_log_but_not_the_libraries(capsys, verbosity, shown):
    configure_logging(verbosity=verbosity)
    for log in (OURS, THEIRS):
        log.info("x")
        log.debug("x")
    assert capsys.readouterr().err.splitlines() == [f"{level}: x" for level in shown]
