"""What a newcomer does in a row, and the help that guides it."""

import re
from pathlib import Path

import click
import pytest

from xdmsql.cli import xdmsql as root_command

SALES = Path(__file__).parents[2] / "examples/sales.csv"
RULES = "--group", "invoice", "--item", "product", "--count", 2, "--name", "rules"
VIDEO = "protected video file with a soundtrack and subtitles"
SPEND = (
    "attach",
    "--name",
    "spend",
    "--query",
    "SELECT customer_id unit, sum(price) > 1 AS class FROM purchase GROUP BY 1",
)
TREE = "mine", "tree", "store", "--key", "customer", "--class-item", "spend", "--name", "big"
ALLOWED = "--allow", "purchase", "--ignore", "purchase.price"


def test_neither_the_demo_nor_a_namesake_elsewhere_is_in_the_way(cli):
    cli("demo")
    cli("load", SALES, "--database", "other")
    cli("load", SALES)
    assert "xdm_main.rules" in cli("mine", "rules", "sales", *RULES).out
    assert cli("why", "rules", 1).status == 0
    assert "Choose with --database" in cli("drop", "sales").err


def test_refresh_says_whether_an_imported_result_is_the_same(cli, write):
    cli("mine", "rules", SALES, *RULES)
    exported = cli("export").out
    cli("apply", write("true.xml", exported), "--catalog", "copy")
    assert "the same as the imported rules@1" in cli("refresh", "--catalog", "copy").err
    cli("apply", write("edited.xml", exported.replace('product="gas"', 'product="oil"')), "--catalog", "edited")
    assert "differs from the imported rules@1" in cli("refresh", "--catalog", "edited").err


def test_every_option_has_help_and_no_summary_is_cut(cli):
    context, groups = click.Context(root_command), (root_command, root_command.commands["mine"])
    every = [group.get_command(context, name) for group in groups for name in group.list_commands(context)]
    options = [(one.name, option) for one in every for option in one.params if isinstance(option, click.Option)]
    assert [(name, option.name) for name, option in options if not option.help] == []
    assert not re.search(r"\w\.\.\.$", cli("--help").out + cli("mine", "--help").out, re.M)


@pytest.fixture
def spenders(cli, pg):
    """Customers 1 to 10 buy a medium with a long name, and so spend more."""
    pg.execute(
        f"""
        CREATE TABLE customer (id int PRIMARY KEY, town text);
        CREATE TABLE purchase (id int PRIMARY KEY, customer_id int REFERENCES customer, medium text, price int);
        INSERT INTO customer SELECT n, n % 2 FROM generate_series(1, 30) n;
        INSERT INTO purchase SELECT n, n, CASE WHEN n <= 10 THEN '{VIDEO}' ELSE 'tape' || n % 2 END, 1 + (n <= 10)::int
        FROM generate_series(1, 30) n
        """
    )
    cli("attach", "customer", "purchase", "--name", "store")
    cli(*SPEND)


def test_from_a_barred_class_to_scores_with_their_reasons(cli, spenders):
    assert "so the tree is one leaf." in cli(*TREE).err
    cli("classify", "big", "store", "--name", "scores")
    assert "the model has no test" in cli("why", "scores", 1).out
    cli(*TREE, *ALLOWED)
    cli("refresh", "scores", "--only")
    assert cli("sql", "SELECT count(*) FROM scores WHERE id = unit", "--format", "csv").out == "count\n30\n"
    reasons = cli("why", "scores", 10).out
    assert "so the class is true" in reasons and "…" not in reasons and len(reasons.splitlines()[2]) > 90
    assert "AS unit" in cli("mine", "tree", "store", "--key", "customer", "--class-item", "big").err


def test_a_process_over_a_query_is_derived_again_elsewhere(cli, spenders):
    cli(*SPEND, "--force")
    cli(*TREE)
    cli(*TREE, *ALLOWED)
    assert cli("export", "-o", "process.xml").err == "Wrote process.xml.\n"

    bare = cli("apply", "process.xml", "--catalog", "bare", "--database", "other")
    assert "sum(" in bare.err and "so other was not used" in bare.err
    assert bare.out.count("Predicts") == 1  # only the newest version is shown
    assert "store, spend have no content here" in cli("status", "--catalog", "bare").out

    cli(*SPEND, "--catalog", "copy")
    cli("apply", "process.xml", "--attach", "--catalog", "copy")
    assert "the same as the imported big@2" in cli("refresh", "--catalog", "copy").err

    # With the rows in the document, the model names the views of the other catalogue in place of the tables.
    cli("export", "--with-data", "-o", "whole.xml")
    cli("apply", "whole.xml", "--catalog", "whole")
    assert "the same rows as the imported big@2" in cli("refresh", "--catalog", "whole").err


def test_advice_on_rules_fits_what_was_typed(cli, write):
    baskets = [(1, "Brazil"), (2, "Chile"), (3, "Chile")]
    lines = write(
        "lines.csv", "invoice,country,product\n" + "".join(f"{n},{c},{p}\n" for n, c in baskets for p in "abc")
    )
    assert "searched, Chile," in cli("mine", "rules", lines, *RULES, "--partition", "country", "--limit", 2).err
    assert "repeat the option" in cli("mine", "rules", "lines", *RULES, "--bar", "a,b").err


def test_a_role_that_cannot_create_is_told_the_grant(cli, superuser):
    superuser.execute(f"REVOKE CREATE ON DATABASE {superuser.info.dbname} FROM analyst")
    assert "GRANT CREATE ON DATABASE" in cli("load", SALES).err


def test_a_sample_does_not_claim_all_units(cli):
    answer = cli("select", SALES, "--count", 2, "--name", "two")
    assert "Sampled from 14 units." in answer.err and "2 rows" in answer.out


def test_a_wide_result_is_printed_with_the_columns_that_fit(cli, write):
    write("wide.csv", ",".join(f"column_{n}" for n in range(30)) + "\n" + ",".join(map(str, range(30))))
    answer = cli("select", "wide.csv", "--name", "copy")
    assert answer.out.splitlines()[1].split() == [f"column_{n}" for n in range(8)]
    assert "The first 8 of 30 columns." in answer.err
