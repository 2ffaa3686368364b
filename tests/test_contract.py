"""What every registered operator must do."""

from itertools import count
from pathlib import Path

import pytest
from lxml import etree

import xdmsql
from xdmsql.cli.terminal_output import _member
from xdmsql.language.xsd import transition_schema
from xdmsql.operators.protocol import operator_named, operator_names
from xdmsql.results.kind import DocumentKind, kind_named

pytestmark = pytest.mark.sql_heavy

PURCHASES = Path(xdmsql.__file__).with_name("cli") / "purchases.csv"


@pytest.fixture(params=operator_names())
def operator(request):
    return operator_named(request.param)


@pytest.fixture(scope="module")
def schema():
    return etree.XMLSchema(etree.XML(transition_schema(operator_named(name).grammar for name in operator_names())))


def test_the_example_is_valid_against_the_xsd(operator, schema):
    schema.assertValid(etree.XML(operator.example))
    if "XDM-TRANSITION" not in operator.example:
        wrapped = f"<XDM-TRANSITION><XDM-STATEMENT>{operator.example}</XDM-STATEMENT></XDM-TRANSITION>"
        schema.assertValid(etree.XML(wrapped))
    assert not schema.validate(etree.XML(operator.example.replace("<OUTPUT", "<OUTPUT colour='red'")))


def test_the_example_runs_once_and_the_same_every_time(operator, db):
    db.load(PURCHASES)
    items = db.apply(operator.example)
    assert items and all(item.is_new and len(item) and item.steps for item in items)
    assert not any(item.is_new for item in db.apply(operator.example))
    assert [item.rows() for item in db.apply(operator.example, force=True)] == [item.rows() for item in items]


def test_the_export_loads_back(operator, db, dsn):
    db.load(PURCHASES)
    items = db.apply(operator.example)
    with xdmsql.connect(dsn, catalog="other") as other:
        other.apply(db.export())
        assert other.export() == db.export()
        for item in items:
            assert other[item.name].rows() == item.rows()
            assert other.refresh(item.name, force=True)
            # A pattern's SQL names the views of its own catalogue.
            assert repr(other[item.name].rows()).replace("other_main", "xdm_main") == repr(item.rows())


def shown(element, tag):
    """A row's columns as its XML has them."""
    cells = {column: element.get(name) for name, column in tag.attributes.items()}
    for child in tag.children:
        found = element.findall(child.name)
        cells |= {child.members: [one.text for one in found]} if child.members else shown(found[0], child)
    return cells


def test_the_view_matches_the_xml(operator, db):
    db.load(PURCHASES)
    for item in db.apply(operator.example):
        root, kind = etree.XML("".join(item.xml())), kind_named(item.kind)
        if isinstance(kind, DocumentKind):
            (table, rows), *_ = kind.tables(root)
            first = table.columns[1].name
            assert [row[0] for row in rows] == [row[first] for row in db.sql(f"SELECT * FROM {item.view} ORDER BY id")]
            assert item.xpath("count(.//*)") == len(root.findall(".//*"))
            continue
        tables = item._stored.layout.tables
        for table, holder, view in zip(tables, root if tables[1:] else [root], ["", *item.tables], strict=True):
            names = dict(zip((column.name for column in table.columns), item.columns(view or None), strict=True))
            times = {names[column.name] for column in table.columns if column.type == "timestamp"}  # ISO in XML
            texts = ", ".join(
                f"replace(\"{name}\"::text, ' ', 'T') AS \"{name}\"" if name in times else f'"{name}"::text'
                for name in names.values()
            )
            in_xml = [{names[key]: value for key, value in shown(row, table.row).items()} for row in holder]
            in_view = db.sql(f"SELECT {texts} FROM {item.views[view]}")
            for cells in in_xml:
                lists = {name: value for name, value in cells.items() if isinstance(value, list)}
                cells |= {name: "{" + ",".join(map(_member, value)) + "}" for name, value in lists.items()}
            assert len(in_view) == len(in_xml) == item.xpath(f"count({holder.tag}/*)" if tables[1:] else "count(*)")
            assert all(row in in_xml for row in in_view)


def test_empty_input_gets_a_clear_answer(operator, db, write):
    db.load(write("purchases.csv", PURCHASES.read_text().splitlines()[0] + "\n"))
    try:
        items = db.apply(operator.example)
    except xdmsql.InputError as error:
        assert any(cause in str(error) for cause in ("purchases", "empty"))
    else:
        assert all(len(item) == 0 and any(note.startswith("Warning") for note in item.notes) for item in items)


def test_no_step_shows_and_a_failure_leaves_nothing(operator, db, dsn, pg):
    """The last step has the most to clear away, and another client checks each step before it."""
    db.load(PURCHASES)
    tables = "SELECT array_agg(oid ORDER BY oid) FROM pg_class WHERE relnamespace::regnamespace::text = ANY (%s)"
    published, everything = [["xdm", "xdm_main"]], [["xdm", "xdm_main", "xdm__work"]]
    steps = []
    with xdmsql.connect(dsn, catalog="counting", on_step=lambda name, _: steps.append(name)) as counting:
        counting.load(PURCHASES)
        steps.clear()
        counting.apply(operator.example)
    before = pg.execute(tables, everything).fetchone()

    def fail(name, text):
        assert pg.execute(tables, published).fetchone() == before
        if next(left) == 1:
            raise xdmsql.RunError("the chosen step")

    with xdmsql.connect(dsn, on_step=fail) as failing:
        for step in {1, len(steps) // 2 + 1, len(steps)}:
            left = count(step, -1)
            with pytest.raises(xdmsql.RunError, match="the chosen step"):
                failing.apply(operator.example)
            assert [item.name for item in db.items()] == ["purchases"]
            assert pg.execute(tables, everything).fetchone() == before
