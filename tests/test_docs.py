"""The README and docs/ are true: their commands run, their policies load, and their links lead somewhere.

- In `sh`, `bash`, `shell` and `console` blocks, every `descheduler` command must parse. It is also run, unless it needs
  a cluster or holds a placeholder in capitals.
- A page's commands run in order, in a folder with `policy-examples/`, `manifests/` and the files that the page spells
  out (a `yaml` block whose first line is `# NAME.yaml`). Any other bare file name stands for the demo's cluster (after
  `--snapshot`) or the demo's policy.
- A `yaml` block is loaded when it is a DeschedulerPolicy, or has no `kind` and starts with one of a policy's keys.
- A block in the README with a line that starts `Dry run:` quotes `descheduler demo`. A line of `...` skips ahead.
- `<!-- not run: why -->` on the line before a block exempts it.
"""

import re
import shlex
import shutil
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote

import click
import pytest
import yaml
from click.testing import CliRunner
from markdown_it import MarkdownIt

from descheduler.cli import commands

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
OFFLINE = {"demo", "validate", "migrate", "schema", "version", "completion"}
OFFLINE_FLAGS = {"--snapshot", "--json-schema", "--help", "--version"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def parse(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page, *languages):
    tokens = parse(page)
    for before, token in zip([None, *tokens], tokens, strict=False):
        exempt = before and before.content.startswith("<!-- not run")
        if token.type == "fence" and not exempt and (not languages or token.info.strip() in languages):
            yield token.content


def descheduler(*args, stdin=None):
    result = CliRunner().invoke(commands, args, input=stdin, catch_exceptions=False)
    assert result.exit_code == 0, f"descheduler {shlex.join(args)}\n{result.output}"
    return result.stdout


def invocations(page):
    """(arguments, the file that takes the output) of each command, wherever it stands in a pipeline."""
    for block in blocks(page, "sh", "bash", "shell", "console"):
        for line in block.replace("\\\n", " ").splitlines():
            if found := re.search(r"(?:^|[$|&;] +|<\()(?:[\w./]*bin/)?descheduler +([^|&;)]*)", line):
                arguments, _, target = re.split(r" #|\d>", found[1])[0].partition(" >")
                yield shlex.split(arguments), target.strip("> ")


def assert_parses(args):
    context = click.Context(commands)
    name, *rest = ["run", *args] if args[0].startswith("-") else args
    command = commands.get_command(context, name)
    assert command, f"there is no command {name}"
    command.make_parser(click.Context(command)).parse_args(rest)


@pytest.fixture(scope="module")
def demo_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    descheduler("demo", "--save", str(folder))
    return folder


@each_page
def test_commands_run(page, demo_files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("policy-examples", "manifests"):
        shutil.copytree(ROOT / folder, folder)
    for block in blocks(page, "yaml"):
        if named := re.match(r"# ([\w-]+\.yaml)\n", block):
            Path(named[1]).write_text(block, encoding="utf-8")

    for args, target in invocations(page):
        offline = args[0] in OFFLINE or OFFLINE_FLAGS.intersection(arg.partition("=")[0] for arg in args)
        if not offline or any(re.search(r"\b[A-Z]{3,}\b", arg) for arg in args):
            assert_parses(args)
            continue
        for flag, arg in pairwise(re.split("[ =]", " ".join(args))):
            if re.fullmatch(r"[\w-]+\.(yaml|json)(\.gz)?", arg) and not Path(arg).exists():
                shutil.copy(demo_files / ("cluster.json" if flag == "--snapshot" else "policy.yaml"), arg)
        args = [match for arg in args for match in (map(str, sorted(Path().glob(arg))) if "*" in arg else [arg])]
        output = descheduler(*args, stdin=(demo_files / "cluster.json").read_bytes())
        if re.fullmatch(r"[\w.-]+", target):
            Path(target).write_text(output, encoding="utf-8")


@each_page
def test_policies_load(page, tmp_path):
    keys = ("profiles", "safeguards", "maxNoOfPodsToEvict", "metricsProviders", "nodeSelector", "gracePeriodSeconds")
    for block in blocks(page, "yaml"):
        document = next(yaml.safe_load_all(block))
        if not isinstance(document, dict):
            continue
        if "kind" not in document and next(iter(document)).startswith(keys):
            block = f"apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy\n{block}"
        elif document.get("kind") != "DeschedulerPolicy":
            continue
        (tmp_path / "policy.yaml").write_text(block, encoding="utf-8")
        descheduler("validate", str(tmp_path / "policy.yaml"))


def anchors(page):
    titles = (title.content for opening, title in pairwise(parse(page)) if opening.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@each_page
def test_links_resolve(page):
    inlines = [child for token in parse(page) for child in token.children or []]
    for link in filter(None, (token.attrGet("href") or token.attrGet("src") for token in inlines)):
        if not re.match(r"\w+:", link):
            path, _, anchor = unquote(link).partition("#")
            target = page.parent / path if path else page
            assert target.exists(), link
            assert not anchor or target.suffix != ".md" or anchor in anchors(target), link


def test_the_readme_quotes_the_real_demo():
    quotes = [block[block.index("Dry run:") :] for block in blocks(ROOT / "README.md") if "Dry run:" in block]
    assert quotes, "the README should show what `descheduler demo` prints"
    real = descheduler("demo")
    for quote in quotes:
        position = 0
        for excerpt in re.split(r"(?m)^ *(?:\.\.\.|…)\n", quote):
            lines = excerpt.strip("\n")
            assert lines in real[position:], f"`descheduler demo` now prints:\n{real}"
            position = real.index(lines, position) + len(lines)
