"""What a file, a model or an export spells is never run, and no name takes the place of one of ours."""

import json
import shutil
import subprocess
from xml.sax.saxutils import quoteattr

import pytest
from lxml import etree

import xdmsql
from tests.fuzzing import MODELS
from xdmsql.errors import InputError
from xdmsql.operators.association.kinds import RULE_SET
from xdmsql.results.kind import kind_of
from xdmsql.schema.layout import to_json

RELATIONAL_TREE = next(model for model in MODELS if "RELATIONAL-TREE" in model)


def read(text):
    root = etree.XML(text)
    return kind_of(root).read(root)


@pytest.mark.parametrize("name", ['"s.t"', '"n::text"'])
@pytest.mark.parametrize("code", ["t; DROP TABLE t; --", "(SELECT f() AS id)", "f('x')", 't"; --', "n::f", "t /*"])
def test_a_model_brings_no_sql_into_its_export(name, code):
    assert "FROM s.t " in read(RELATIONAL_TREE).written("sql")
    with pytest.raises(InputError, match="more than a name"):
        read(RELATIONAL_TREE.replace(name, quoteattr(code))).written("sql")


def test_the_sql_of_a_model_over_xml_is_still_exported(module_db, write):
    orders = "".join(f"<o n='{n}' c='{n % 2}'><box><l><w>{n % 2}</w></l><l><w>7</w></l></box></o>" for n in range(12))
    module_db.load(write("orders.xml", f"<all>{orders}</all>"))
    module_db.apply(
        """<MINE-RELATIONAL-CLASSIFICATION><SOURCE item="orders"/><KEY relation="o"/><CLASS-PARAM select="@c"/>
        <METHOD Name="TILDE"/><OUTPUT Name="parity"/></MINE-RELATIONAL-CLASSIFICATION>"""
    )
    assert sorted(row["class"] for row in module_db.sql(module_db.export("parity", format="sql"))) == [*"000000111111"]


@pytest.mark.parametrize("name", ["call", "halt", "term_expansion", "':-'", "initialization"])
def test_no_predicate_of_a_model_runs_as_prolog(name, write):
    if not shutil.which("swipl"):
        pytest.skip("needs SWI-Prolog")
    fact = f"{name}(halt{', a' * (name == 'term_expansion')})"
    text = RELATIONAL_TREE.replace("big(K) :- t(K, _, S), S > 4.", f"{fact}.").replace("big(K)", fact)
    path = write("model.pl", read(text).written("prolog") + "\nu(1, 20, '2025-01-01').\n")
    done = subprocess.run(["swipl", "-q", "-g", "predicted(1, P), write(P)", "-t", "halt", path], capture_output=True)
    assert (done.stdout, done.stderr) == (b"a", b"")


@pytest.mark.parametrize(
    "table",
    [
        {"columns": {"a": "text); DROP TABLE t; --"}},
        {"columns": {"a\0": "text"}},
        {"columns": {"\ud800": "text"}},
        {"foreign_keys": [{"columns": ["a"], "table": ["t"], "references": ["a"]}]},
        {"foreign_keys": [{"columns": ["a"], "table": "t", "references": []}]},
    ],
)
def test_a_layout_that_export_cannot_have_written_is_refused(module_db, table):
    layout = quoteattr(json.dumps({"tables": [{"name": "t", "columns": {"a": "text"}} | table]}))
    with pytest.raises(InputError, match="Layout"):
        module_db.apply(f"<XDM><XDM-DATA-ITEM Name='t' Kind='TABLE' Layout={layout}><TABLE/></XDM-DATA-ITEM></XDM>")


def test_parameters_may_have_any_name(db, dsn, write):
    names = ["unit_2", "unit", "rule", "Class", "p_a", "xmin", "w" * 70 + "1", "w" * 70 + "2"]
    db.load(write("t.csv", ",".join(names) + "\n" + ",".join(str(n + 10) for n in range(len(names))) + "\n"))
    tests = "".join(f'<GT><PARAM Name="{name}"/><VALUE Integer="0"/></GT>' for name in names)
    rules = f'<RULE><CONDITION><AND>{tests}</AND></CONDITION><CLASS Value="a"/></RULE><RULE><CLASS Value="b"/></RULE>'
    db.load(write("m.xml", f"<CLASSIFICATION-RULES>{rules}</CLASSIFICATION-RULES>"))
    item = db.classify("m", "t")
    reasons = [f"{name} > 0: it is {n + 10}" for n, name in enumerate(names)]
    with xdmsql.connect(dsn, catalog="other") as other:
        other.apply(db.export())
        assert other[item.name].rows() == item.rows()
        for one in (item, other[item.name]):
            assert [row["reason"] for row in one.why(1)] == [*reasons, "so the class is a"]


def test_the_empty_symbol_is_a_value(module_db, write):
    item = module_db.load(write("facts.pl", "% w(n, _example)\nw(1, ''). w(2, '\\\\N'). v(''). v(3)."))
    assert [list(row.values()) for row in item.rows(table="w")] == [[1, ""], [2, "\\N"]]
    assert [row["arg1"] for row in item.rows(table="v")] == ["", "3"]


def test_no_cell_of_csv_is_a_formula(cli):
    answer = cli("sql", r"SELECT E'a\r=1+1' AS x, '+a' AS y, '-1+a' AS z", "--format", "csv")
    assert answer.out == "x,y,z\n\"a\r=1+1\",'+a,'-1+a\n"


def test_a_long_quoted_item_stays_one_item(module_db, write):
    item = module_db.load(write("long.dat", f'a "{"b " * 100_000}c"\n'))
    assert [len(row["item"]) for row in item.rows()] == [1, 200_001]


def test_a_dtd_brings_no_other_file_into_an_item(module_db, write):
    write("notes.txt", "private")
    write("a.dtd", """<!ENTITY % notes SYSTEM "notes.txt"><!ENTITY e "%notes;">""")
    path = write("a.xml", '<!DOCTYPE XDM SYSTEM "a.dtd"><XDM><XDM-DATA-ITEM Name="a"><a>&e;</a></XDM-DATA-ITEM></XDM>')
    with pytest.raises(InputError, match="external entity"):
        module_db.apply(path)


def test_the_password_in_a_query_is_neither_recorded_nor_exported(dsn, pg):
    pg.execute("CREATE TABLE lines AS SELECT n / 2 AS basket, n % 2 AS item, 'a' AS t FROM generate_series(0, 9) n")
    secrets = "'host=far password=hunter2', 'PASSWORD = ''a hunter2''', 'postgresql://me:a@hunter2@far/db'"
    shown = []
    with xdmsql.connect(dsn, on_step=lambda _, text: shown.append(text)) as db:
        db.attach(query=f"SELECT * FROM lines WHERE t NOT IN ({secrets})", name="lines")
        steps = db.mine_rules("lines", group="basket", item="item", count=1).steps
        for text in ("".join(shown), "".join(step.sql for step in steps), db.export()):
            assert "host=far password=…" in text and "hunter2" not in text


def test_signs_in_classes_are_spelled_out(module_db, write):
    module_db.load(write("one.csv", "a,b\n1,2\n"))
    labels = "".join(f"<LABEL Value={quoteattr(label)}/>" for label in ("<=50K", ">50K", "-1", "A+", "a-b"))
    rules = f'<CLASS-PARAM Name="c">{labels}</CLASS-PARAM><RULE><CLASS Value="-1"/></RULE>'
    module_db.load(write("signs.xml", f"<CLASSIFICATION-RULES>{rules}</CLASSIFICATION-RULES>"))
    columns = module_db.classify("signs", "one").columns()
    assert columns[5:10] == ["p_minus_1", "p_le_50k", "p_gt_50k", "p_aplus", "p_a_b"]


def test_a_column_of_an_imported_rule_set_stays_a_name(db):
    name = 'x AS a, 1/0 AS b, "<&'
    columns = {"id": "bigint", "body": "text[]", "head": "text[]", "support": "double precision", name: "numeric"}
    row = to_json(RULE_SET.row.restricted(columns))
    row["attributes"].append(["extra", name])
    tables = [{"name": "RULE-SET", "columns": columns, "row": row}]
    layout = quoteattr(json.dumps({"element_names": ["i"], "root": RULE_SET.root, "tables": tables}))
    body, head = (f"<{side}><ELEMENT Name='i'>{side}</ELEMENT></{side}>" for side in ("BODY", "HEAD"))
    rules = f"<{RULE_SET.root}><RULE extra='7'>{body}{head}</RULE></{RULE_SET.root}>"
    db.apply(f"<XDM><XDM-DATA-ITEM Name='r' Kind='RULE-SET' Layout={layout}>{rules}</XDM-DATA-ITEM></XDM>")
    sides = "<OLD><SOURCE item='r'/></OLD><NEW><SOURCE item='r'/></NEW>"
    (item,) = db.apply(f"<COMPARE-RULES>{sides}<OUTPUT Name='c'/></COMPARE-RULES>")
    assert list(item.rows()[0].values()).count(7) == 2
    assert etree.XML("".join(item.xml())).xpath("count(//@*[. = 7])") == 2
