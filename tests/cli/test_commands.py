"""What the commands print, and their exit statuses."""

import csv
import io
import json

import pytest
from lxml import etree

SALES = "receipt,product\n" + "".join(f"{n},tea\n{n},milk\n" for n in range(1, 13)) + "1,jam\n"
MINE = ("mine", "rules", "sales", "--group", "receipt", "--item", "product")
ITEMSETS = """<MINE-ITEMSETS>
<SOURCE item="sales"/>
<GROUPING select="ROW" common-value="@receipt"/>
<ITEMSET-SCHEMA><RULE-ELEMENT name="product" select="@product"/></ITEMSET-SCHEMA>
<MEASURES><SUPPORT threshold="$support"/></MEASURES>
<OUTPUT Name="sets"/>
</MINE-ITEMSETS>"""


@pytest.fixture
def sales(cli, write):
    write("sets.xml", ITEMSETS)
    assert cli("load", write("sales.csv", SALES)).out == "sales@1: TABLE, 25 rows, in the SQL view xdm_main.sales\n"


def test_apply_with_set_force_and_date(cli, sales):
    apply = ("apply", "sets.xml", "--set", "support=50%")
    first = cli(*apply)
    assert "sets@1: ITEMSETS, 3 rows" in first.out and "{milk,tea}" in first.out
    assert "Counted 12 groups" in first.err
    assert "sets@1 is up to date" in cli(*apply).out
    assert "sets@2:" in cli(*apply, "--force", "--date", "5/4/2002").out
    assert json.loads(cli("list", "--format", "json").out)[-1]["date"] == "2002-04-05"
    assert len(json.loads(cli("list", "--versions", "--format", "json").out)) == 3


def test_a_printed_statement_is_the_one_that_runs(cli, sales, write):
    write("printed.xml", cli(*MINE, "--count", "2", "--print").out)
    assert "sales_rules" not in cli("list").out
    cli(*MINE, "--count", "2")
    assert "is up to date" in cli("apply", "printed.xml").out


def test_a_cut_listing_says_so(cli, sales):
    assert "The first 10 of 25 rows" in cli("select", "sales", "--name", "copy").err
    table = cli("show", "sales")
    assert (len(table.out.splitlines()), "The first 20 of 25 rows" in table.err) == (22, True)
    assert cli("show", "sales", "--format", "csv").out == SALES
    assert len(json.loads(cli("show", "sales", "--format", "json").out)) == 25
    assert len(etree.XML(cli("show", "sales", "--format", "xml").out)) == 25


@pytest.mark.parametrize(("sort", "first"), [("receipt", "12,tea"), ("receipt:asc", "1,tea"), ("Product", "1,jam")])
def test_sort(cli, sales, sort, first):
    assert cli("show", "sales", "--sort", sort, "--limit", 1, "--format", "csv").out.splitlines()[1:] == [first]


def test_sql_prints_values_as_postgresql_does(cli):
    values = {
        "interval '1 month 2 days'": "P1M2D",
        "'infinity'::date": "infinity",
        "'-infinity'::timestamptz": "-infinity",
        "'24:00'::time": "24:00:00",
        r"'\x01ff'::bytea": r"\x01ff",
        """'[1, "a"]'::jsonb""": '[1, "a"]',
        """ARRAY['a b', NULL, 'c"']""": r'{"a b",NULL,"c\""}',
        "ARRAY['infinity'::date]": "{infinity}",
        "1e-30::numeric": "0." + "0" * 29 + "1",
    }
    query = f"SELECT {', '.join(values)}"
    (row,) = list(csv.reader(io.StringIO(cli("sql", query, "--format", "csv").out)))[1:]
    assert [cell.removeprefix("'") for cell in row] == list(values.values())
    (record,) = json.loads(cli("sql", query, "--format", "json").out)
    assert (len(record), record["jsonb"], record["interval"]) == (len(values), [1, "a"], "P1M2D")
    assert "P1M2D" in cli("sql", query).out


def test_text_steers_no_terminal_or_spreadsheet(cli):
    query = r"SELECT E'\x1b[2J' AS a, '=1+1' AS b, '-5' AS c"
    assert r"\x1b[2J" in cli("sql", query).out
    assert cli("sql", query, "--format", "csv").out.endswith(",'=1+1,-5\n")
    assert json.loads(cli("sql", query, "--format", "json").out) == [{"a": "\x1b[2J", "b": "=1+1", "c": "-5"}]


def test_xpath_prints_numbers_as_xpath_does(cli, sales):
    answers = {"count(ROW) * 4": "100", "1 div 10000000": "0.0000001", "-1 div 0": "-Infinity", "0 div 0": "NaN"}
    assert {text: cli("xpath", "sales", text).out.strip() for text in answers} == answers


def test_explain_before_and_after_the_run(cli, sales):
    assert "SELECT" in cli("explain", "sets.xml", "--set", "support=0.5").out
    assert "sets" not in cli("list").out
    cli("apply", "sets.xml", "--set", "support=0.5")
    assert cli("explain", "sets").out.startswith("-- 1. ")
    assert "No SQL ran" in cli("explain", "sales").err


def test_check_needs_no_server_and_reports_every_file(cli, write):
    files = write("bad.xml", ITEMSETS.replace("<GROUPING", "<GROUPNG")), write("good.xml", ITEMSETS)
    answer = cli("check", *files, "--set", "support=0.5", "--dsn", "unreadable")
    assert answer.status == 2
    assert "bad.xml:3:" in answer.err and "Did you mean GROUPING?" in answer.err
    assert "good.xml: valid, 1 statement" in answer.out


def test_export_to_a_file_or_standard_output(cli, sales, tmp_path):
    assert cli("export", "--only", "sales", "-o", "view.xml").out == ""
    assert (tmp_path / "view.xml").read_text() == cli("export", "sales").out


def test_bad_input_gets_its_cause_and_status_and_changes_nothing(cli, sales, write):
    write("broken.xml", "<XDM-TRANSITION>\n<a></XDM-TRANSITION>")
    write("wide.dat", " ".join(map(str, range(40))))
    cli("load", "wide.dat")
    before = cli("list", "--versions").out
    for words, status, message in [
        (("apply", "broken.xml"), 2, "broken.xml:2: Not well-formed"),
        (("apply", "set.xml"), 2, "Did you mean sets.xml?"),
        (("apply", "sales.csv"), 2, "use load"),
        (("apply", "sets.xml"), 2, "sets.xml:5:"),
        (("apply", "sets.xml", "--set", "support"), 2, "NAME=VALUE"),
        (("apply", "sets.xml", "--set", "support=50"), 2, "Did you mean 0.5 or 50%?"),
        (("apply", "sets.xml", "--date", "31/2/2026"), 2, "is not a date"),
        ((*MINE, "--count", "1", "--group", "reciept"), 2, "Did you mean @receipt?"),
        ((*MINE, "--closed"), 2, "--support"),
        (("mine", "itemsets", "wide", "--count", "1"), 1, "--limit"),
        (("show", "sale"), 2, "Did you mean sales?"),
        (("show", "sales@2"), 2, "Its versions are 1"),
        (("show", "sales", "--sort", "prodct"), 2, "Did you mean product?"),
        (("sql", "TABLE sale"), 2, "xdm_main.sales"),
        (("export", "--only"), 2, "--only ITEM"),
        (("export", "-o", "no/folder.xml"), 2, "cannot be written"),
        (("operators", "MINE-RULES"), 2, "Did you mean MINE-RULE?"),
        (("list", "--dsn", f"host={write('no-server/file', '').parent}"), 3, "No database"),
    ]:
        answer = cli(*words)
        assert (answer.status, answer.out) == (status, ""), words
        assert message in answer.err
    assert cli("list", "--versions").out == before
