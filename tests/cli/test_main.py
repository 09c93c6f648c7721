import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from descheduler import __version__
from descheduler.cli import commands
from tests.support.programs import DESCHEDULER


def descheduler(*arguments, **options):
    return subprocess.run([DESCHEDULER, *arguments], capture_output=True, text=True, **options)


@pytest.mark.parametrize("name", commands.list_commands(None))
def test_every_command_loads_and_its_help_has_an_example(name):
    result = CliRunner().invoke(commands, [name, "--help"])
    assert result.exit_code == 0
    assert f"descheduler {name}" in result.output.partition("Example")[2]


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"], ["plan", "--help"]])
def test_help_imports_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "descheduler", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "kubernetes", "jsonschema", "rich", "prometheus_client", "cryptography"}


@pytest.mark.parametrize("argument", ["version", "--version"])
def test_version(argument):
    assert CliRunner().invoke(commands, [argument]).output.startswith(f"descheduler {__version__}")


def test_a_misspelt_command_gets_a_suggestion():
    result = CliRunner().invoke(commands, ["plna"])
    assert result.exit_code == 2
    assert "Did you mean 'plan'?" in result.output


def test_bare_flags_mean_run_and_bad_input_is_status_2(tmp_path):
    done = descheduler("--v", "3", "--vmodule=a=1", "--vmodule", "b=2", "--policy-config-file", tmp_path / "absent")
    assert (done.returncode, done.stdout) == (2, "")
    warning, error = done.stderr.splitlines()
    assert "warning: --vmodule has no effect" in warning
    assert "error: " in error
    assert "absent" in error


def test_a_closed_pipe_ends_the_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as closed:
        done = subprocess.run([DESCHEDULER, "version"], stdout=closed, stderr=subprocess.PIPE)
    assert done.stderr == b""


@pytest.mark.parametrize(("words", "expected"), [("descheduler mi", "migrate"), ("descheduler run --dry", "--dry-run")])
def test_bash_completes_commands_and_flags(words, expected):
    script = """
        eval "$(descheduler completion bash)"
        COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _descheduler_completion descheduler
        echo "${COMPREPLY[@]}"
    """
    environment = os.environ | {"PATH": f"{DESCHEDULER.parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-c", script, "-", *words.split()], env=environment, capture_output=True, text=True)
    assert done.stdout.split() == [expected]
