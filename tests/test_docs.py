"""The manual is true: its examples run, in each page's order, on an empty database.

A block marked sh has commands, console has commands with their output, xml a statement, and sql and python what
they say. py and toml are excerpts of the examples.
"""

import re
import shlex
import shutil
from importlib import import_module
from pathlib import Path

import click
import pytest

from xdmsql.cli import xdmsql as root_command

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.S | re.M)


def commands(group):
    for command in group.commands.values():
        yield from commands(command) if isinstance(command, click.Group) else [command]


@every_page
def test_the_examples_run(page, cli, pg, write, tmp_path, capsys):
    examples = shutil.copytree(ROOT / "examples", tmp_path / "examples")

    def run(*words):
        answer = cli(*words)
        assert answer.status == 0, (words, answer.err)
        return answer

    for language, text in blocks(page):
        if language == "sh":
            for line in re.findall(r"^xdmsql (.*)", text.replace("\\\n", " "), re.M):
                run(*shlex.split(line, comments=True))
        elif language == "console":
            for line, shown in re.findall(r"^\$ xdmsql (.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
                answer = run(*shlex.split(line))
                assert answer.err + answer.out == shown
        elif language == "xml":
            run("apply", write("statement.xml", text))
        elif language == "sql":
            pg.execute(text)
        elif language == "python":
            exec(text, {})
            capsys.readouterr()
        elif language in ("py", "toml"):
            assert any(text in path.read_text() for path in examples.rglob(f"*.{language}"))


@every_page
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_manual_names_every_command_and_option_and_no_other():
    text = "".join(page.read_text() for page in PAGES if page.name != "benchmarks.md")
    every = list(commands(root_command))
    options = {name for command in every for option in command.params for name in option.opts if name[:2] == "--"}
    assert set(re.findall(r"--[a-z][a-z-]+", text)) ^ options == {"--help", "--output"}
    assert [command.name for command in every if not re.search(rf"`(mine )?{command.name}\b", text)] == []


@pytest.mark.parametrize(
    ("what", "constant", "unit"),
    [
        ("itemsets or rules in one search", "learn.itemset_search.DEFAULT_LIMIT", 1),
        ("frequent items", "learn.itemset_search._MAX_FREQUENT_ITEMS", 1),
        ("estimated size", "learn.itemset_search._MAX_BITMAP_BYTES", 2**30),
        ("one text", "shred.files.MAX_FIELD", 1),
        ("nesting of elements", "shred.xml_stream.MAX_DEPTH", 1),
        ("different element names", "shred.xml_nodes.MAX_NAMES", 1),
        ("elements in one item", "schema.nodes.LAST_ID", 2),
        ("columns of a CSV file", "shred.delimited.MAX_COLUMNS", 1),
        ("length of an XPath", "language.xpath_parser.MAX_LENGTH", 1),
        ("nesting of an XPath", "language.xpath_parser.MAX_DEPTH", 1),
        ("steps in one path", "language.xpath_parser.MAX_STEPS", 1),
        ("predicates in a row", "language.xpath_parser.MAX_PREDICATES", 1),
        ("scans that", "compile.xpath.node_set.MAX_SCANS", 1),
        ("candidates in one search", "learn.itemset_search.DEFAULT_LIMIT", 50),
        ("constants of one mode", "learn.modes.MAX_CONSTANTS", 1),
        ("literals in one atomset", "compile.relational.resolving.MAX_LITERALS", 1),
        ("digits of a number", "compile.relational.background.MAX_DIGITS", 1),
        ("operations in one", "compile.relational.resolving.MAX_OPERATIONS", 1),
        ("columns of an XML element", "compile.relational.sources.MAX_XML_COLUMNS", 1),
        ("predicates in Prolog", "shred.facts.MAX_PREDICATES", 1),
        ("nesting of a Prolog term", "language.prolog.MAX_DEPTH", 1),
        ("name of an item", "language.values.MAX_NAME_LENGTH", 1),
        ("version number", "sources.importing._MAX_VERSION", 1),
        ("retries for a lock", "schema.publishing.LOCK_PATIENCE_SECONDS", 1),
        ("start-up", "postgres.server._PATIENCE_SECONDS", 1),
    ],
)
def test_the_stated_limits_are_those_of_the_code(what, constant, unit):
    module, _, name = constant.rpartition(".")
    stated = re.search(rf"^\| {what}[^|]*\| ([\d,]+)", (ROOT / "docs/limits.md").read_text(), re.M)[1]
    assert int(stated.replace(",", "")) == getattr(import_module(f"xdmsql.{module}"), name) // unit
