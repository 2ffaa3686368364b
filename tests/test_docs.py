"""The manual is true: its examples run, in each page's order, on an empty database.

A block marked sh has commands, console has commands with their output, xml a statement, and sql and python what
they say. py and toml are excerpts of the examples. In output, ... stands for any text.
"""

import re
import shlex
import shutil
from decimal import Decimal
from importlib import import_module
from pathlib import Path

import click
import pytest

from xdmsql.cli import xdmsql as root_command

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.S | re.M)


def pattern_of(shown):
    return ".*".join(map(re.escape, re.split(r"^\.\.\.\n|\.\.\.", shown, flags=re.M)))


def commands(group):
    context = click.Context(group)
    for command in (group.get_command(context, name) for name in group.list_commands(context)):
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
            for line in re.findall(r"^xdmsql (.*)", re.sub(r"\\?\n +", " ", text), re.M):
                run(*shlex.split(line, comments=True))
        elif language == "console":
            for line, shown in re.findall(r"^\$ xdmsql (.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
                answer = run(*shlex.split(line))
                assert re.fullmatch(pattern_of(shown), answer.err + answer.out, re.S), answer.err + answer.out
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
        headings = re.findall(r"^#+ (.*)", target.read_text(errors="replace"), re.M)
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_guide_is_short():
    guide = [page for page in ROOT.glob("docs/*.md") if page.name != "benchmarks.md"]
    assert sum(len(page.read_text().split()) for page in guide) <= 20_000


@pytest.mark.parametrize(("index", "folder"), [("README.md", "docs"), ("docs/reference/README.md", "docs/reference")])
def test_every_page_is_in_its_index(index, folder):
    linked = {(ROOT / index).parent / file for file in re.findall(r"\]\(([^)#]+)", (ROOT / index).read_text())}
    assert set((ROOT / folder).glob("*.md")) - linked <= {ROOT / index}


def test_the_manual_names_every_command_and_option_and_no_other():
    text = "".join(page.read_text() for page in PAGES if page.name != "benchmarks.md")
    text = re.sub(r"(python benchmarks|ruff )[^`\n]*", "", text)  # these have options of their own
    every = list(commands(root_command))
    options = {name for command in every for option in command.params for name in option.opts if name[:2] == "--"}
    opposites = {name for command in every for option in command.params for name in option.secondary_opts}
    assert (set(re.findall(r"--[a-z][a-z-]+", text)) - opposites) ^ options == {"--help"}
    assert [command.name for command in every if not re.search(rf"`(mine )?{command.name}\b", text)] == []


@pytest.mark.parametrize(
    ("what", "constant", "unit"),
    [
        ("itemsets or rules in one search", "mining.eclat.DEFAULT_LIMIT", 1),
        ("frequent items", "mining.eclat._MAX_FREQUENT_ITEMS", 1),
        ("estimated size", "mining.eclat._MAX_BITMAP_BYTES", 2**30),
        ("one text", "readers.files.MAX_FIELD", 1),
        ("nesting of elements", "readers.xml_stream.MAX_DEPTH", 1),
        ("different element names", "readers.xml_nodes.MAX_NAMES", 1),
        ("elements in one item", "schema.nodes.LAST_ID", 2),
        ("columns of a CSV file", "readers.delimited.MAX_COLUMNS", 1),
        ("length of an XPath", "language.xpath_parser.MAX_LENGTH", 1),
        ("nesting of an XPath", "language.xpath_parser.MAX_DEPTH", 1),
        ("steps in one path", "language.xpath_parser.MAX_STEPS", 1),
        ("predicates in a row", "language.xpath_parser.MAX_PREDICATES", 1),
        ("scans that", "compile.xpath.node_set.MAX_SCANS", 1),
        ("candidates in one search", "mining.eclat.DEFAULT_LIMIT", 50),
        ("constants of one mode", "operators.relational.bias.modes.MAX_CONSTANTS", 1),
        ("literals in one atomset", "compile.relational.name_resolution.MAX_LITERALS", 1),
        ("digits of a number", "compile.relational.background.MAX_DIGITS", 1),
        ("operations in one", "compile.relational.name_resolution.MAX_OPERATIONS", 1),
        ("columns of an XML element", "compile.relational.element_relations.MAX_XML_COLUMNS", 1),
        ("predicates in Prolog", "readers.facts.MAX_PREDICATES", 1),
        ("nesting of a Prolog term", "language.prolog.MAX_DEPTH", 1),
        ("name of an item", "language.values.MAX_NAME_LENGTH", 1),
        ("version number", "engine.sources.importing._MAX_VERSION", 1),
        ("pairs of a body and a head", "operators.association.paired_rules.PAIRS_PER_LIMIT", 1),
        ("candidates for Boolean", "mining.eclat.DEFAULT_LIMIT", 1),
        ("pairs of rule and value", "mining.eclat.DEFAULT_LIMIT", 1),
        ("pairs of a value and an ancestor", "mining.eclat.DEFAULT_LIMIT", 1),
        ("pairs in the result", "mining.eclat.DEFAULT_LIMIT", 1),
        ("items in a search for Boolean", "operators.association.boolean_search.MAX_ITEMS", 1),
        ("literals in a mined Boolean", "operators.association.mine_boolean_rule.MAX_LITERALS", 1),
        ("values of a `PARTITION`", "operators.association.basket_reading.MAX_PARTITIONS", 1),
        ("bins of a rule element", "operators.association.bins.MAX_BINS", 1),
        ("length of a Boolean", "operators.association.query_parser.MAX_LENGTH", 1),
        ("items in a Boolean", "operators.association.query_parser.MAX_ITEMS", 1),
        ("nesting of brackets", "operators.association.query_parser.MAX_DEPTH", 1),
        ("alternatives in the head", "operators.relational.claudien.mine_clauses._LONGEST_HEAD", 1),
        ("frequent subtrees", "operators.subtrees.options.MAX_PATTERNS", 1),
        ("matches read", "operators.subtrees.mine_subtrees.MAX_WEIGHED_ENTRIES", 1),
        ("nodes in a pattern", "operators.subtrees.subtree_patterns.MAX_SIZE", 1),
        ("parameters of a unit", "operators.units.unit_fields.MAX_PARAMETERS", 1),
        ("simple values", "compile.units.tree_units.MAX_CARRIED", 1),
        ("classes of a model over", "operators.flat.census.MAX_CLASSES", 1),
        ("classes of a document", "operators.subtrees.training_set.MAX_CLASSES", 1),
        ("classes of a relational", "operators.relational.learning.example_source.MAX_CLASSES", 1),
        ("classes in an evaluation", "operators.evaluation.evaluate.MAX_CLASSES", 1),
        ("classes that `mine subgroups`", "operators.subgroups.discovery.MAX_CLASSES_AT_ONCE", 1),
        ("conditions of a subgroup", "operators.subgroups.discovery.MAX_CONDITIONS", 1),
        ("subgroups in a list", "operators.subgroups.discovery.MAX_SUBGROUPS", 1),
        ("features of one table", "operators.relational.features.mine_features.MAX_FEATURES", 1),
        ("words and signs", "operators.relational.time.outcome_parser.MAX_OUTCOME_TOKENS", 1),
        ("an exported sheet", "output.export.excel_file.MAX_SHEET_ROWS", 1),
        ("nesting of a document", "compile.document_columns.MAX_COLUMN_DEPTH", 1),
        ("rules in Prolog", "readers.datalog_rules.MAX_RULES", 1),
        ("a reader of attached", "postgres.stalled_readers.SUSPENDED_SECONDS", 1),
        ("folds", "operators.evaluation.evaluate.MAX_FOLDS", 1),
        ("bins of a parameter", "operators.flat.census._MOST_BINS", 1),
        ("all parameters' bins", "operators.classification.histograms._CELLS_OF_A_NODE", 1),
        ("leaves of a tree", "mining.trees.grower.MAX_LEAVES", 1),
        ("depth of a tree", "mining.trees.decision_tree.MAX_DEPTH", 1),
        ("a count or weight", "mining.trees.tree_xml.MAX_AMOUNT", 1),
        ("pairs of features", "operators.clustering.comparison_limits.MAX_JOINED", 1),
        ("distinct units", "operators.clustering.comparison_limits.MAX_SCANNED", 1),
        ("points in a matrix", "operators.clustering.comparison_limits.MAX_MATRIX", 1),
        ("nodes of one tree", "operators.clustering.comparison_limits.MAX_EDITED_NODES", 1),
        ("pairs of nodes for `tree-edit`", "operators.clustering.comparison_limits.MAX_NODE_PAIRS", 1),
        ("pairs of nodes for `subtree-edit`", "operators.clustering.comparison_limits.MAX_PYTHON_NODE_PAIRS", 1),
        ("pairs of nodes for `sequence`", "operators.clustering.comparison_limits.MAX_SEQUENCE_PAIRS", 1),
        ("retries for a lock", "schema.publishing.LOCK_PATIENCE_SECONDS", 1),
        ("start-up", "postgres.server._PATIENCE_SECONDS", 1),
    ],
)
def test_the_stated_limits_are_those_of_the_code(what, constant, unit):
    module, _, name = constant.rpartition(".")
    stated = re.search(rf"^\| {what}[^|]*\| ([\d,e]+)", (ROOT / "docs/reference/limits.md").read_text(), re.M)[1]
    assert Decimal(stated.replace(",", "")) == getattr(import_module(f"xdmsql.{module}"), name) // unit


def test_the_modules_that_the_architecture_names_exist():
    where = (ROOT / "docs/architecture.md").read_text().partition("## Where things are")[2].partition("## A family")[0]
    modules = re.findall(r"`([\w/]+(?:\.py|/))`", where)
    assert len(modules) > 20
    assert [
        one for one in modules if not any((ROOT / top / one).exists() for top in ("xdmsql", "xdmsql/compile"))
    ] == []
