"""Classes that come from another result, and are matched to the units by their key."""

from dataclasses import dataclass

from xdmsql.compile import contents
from xdmsql.compile.units.unit_keys import BY_POSITION, POSITION, as_number
from xdmsql.errors import InputError, counted
from xdmsql.language.statement import Clause
from xdmsql.operators.protocol import Context
from xdmsql.operators.units.key_search import KeySearch
from xdmsql.operators.units.last_version import recorded
from xdmsql.operators.units.unit_names import unit_clause, with_name
from xdmsql.schema.layout import NUMBER_TYPES, Equality, TabularLayout
from xdmsql.schema.names import sql_name
from xdmsql.schema.state import ItemVersion
from xdmsql.steps import Relation, Sql, sql


@dataclass(frozen=True)
class Classes:
    """The class of each unit of another result."""

    table: Relation  # `label`, and each unit once: as the text `unit`, and as `number`
    unit_type: str
    equality: Equality | None  # of the units, where that is not the equality of texts
    clash: InputError | None  # where the units are not all different once they are read as numbers

    def match(self, unit: Sql, kind: str) -> Sql:
        """Write the condition that joins a unit's name, of this type, to the `table` under the alias `class`."""
        if kind in NUMBER_TYPES or self.unit_type in NUMBER_TYPES:
            if self.clash:
                raise self.clash
            return sql('class.number COLLATE "C" = {number}', number=as_number(unit, kind))
        if self.equality:
            # Arrays compare by their members' own equality, which a bare = finds only on the search path.
            own = self.equality.applied(Sql("class.unit"))
            return sql("ARRAY[{own}] = ARRAY[{unit}]", own=own, unit=self.equality.applied(unit))
        if "uuid" in (kind, self.unit_type):
            return sql('lower(class.unit COLLATE "C") = lower(({unit})::text COLLATE "C")', unit=unit)
        return sql('class.unit COLLATE "C" = ({unit})::text COLLATE "C"', unit=unit)

    def given_to(self, rows: Sql, kind: str) -> Sql:
        """Add the column `given_label` to a query that has a `unit`."""
        query = "SELECT unit.*, class.label AS given_label FROM ({rows}) unit LEFT JOIN {table} class ON {match}"
        return sql(query, rows=rows, table=self.table, match=self.match(Sql("unit.unit"), kind))


def read_classes(class_param: Clause, context: Context) -> Classes:
    """Read the classes of <CLASS-PARAM item="…"/>. Of a unit's several clusters, the highest membership counts.

    Call it before `Context.select`.
    """
    item = context.whole_item(class_param)
    content = contents.contents(item.layout)[""]
    label = next((name for name in ("cluster", "class") if name in content.columns), None)
    if not label or "unit" not in content.columns:
        raise InputError(
            f"'{item.name}' has no columns unit and cluster, or unit and class. "
            "Name them so, as in: SELECT id AS unit, total > 40 AS class",
            class_param.place,
        )
    kind = content.columns["unit"][1]
    with context.reading(class_param, ()):
        labels = context.runner.run(contents.labels_by_unit(content, label, as_number(Sql("unit"), kind)))
    ((repeated, as_numbers),) = context.runner.fetch(contents.repeated_units(labels))
    several = f"'{item.name}' gives {counted(repeated or as_numbers, 'unit')} several classes"
    if repeated:
        raise InputError(f"{several}.", class_param.place)
    clash = InputError(f"{several}, under spellings such as 1 and 1.0.", class_param.place) if as_numbers else None
    columns = item.layout.tables[0].columns
    return Classes(labels, kind, next((one.equality for one in columns if sql_name(one.name) == "unit"), None), clash)


def named_like_classes(statement: Clause, class_param: Clause, context: Context) -> Clause:
    """Return the statement with its units named as those of the item that gives their classes."""
    unit = unit_clause(statement)
    assert unit
    source, (labels,) = statement.one("SOURCE"), context.items(class_param)
    theirs, given = _key_of(labels, context), unit.get("id")
    if given and given != BY_POSITION and theirs != POSITION:
        return statement  # it may repeat, as where each order takes the class of its customer
    search = KeySearch(source, unit, context, "--id")
    if theirs == POSITION:
        is_same = context.state.inputs(labels)[:1] == context.items(source)
        if search.is_live or not is_same or given not in (None, BY_POSITION):
            raise _by_position(labels, class_param)
        return statement if given else with_name(statement, POSITION)
    if given:
        search.check(given)
        return statement
    if theirs and search.has(theirs):
        return with_name(statement, theirs)
    if search.outline.own_name or statement.find("UNIT-NAME"):
        return statement
    if (found := search.found()) == POSITION and theirs:
        raise InputError(
            f"'{labels.name}' names its units by {theirs}, which these lack. Name their key with --id.",
            class_param.place,
        )
    return with_name(statement, found)


def refuse_positions(class_param: Clause, context: Context) -> None:
    """Stop where classes that go by position would be matched to a key."""
    (labels,) = context.items(class_param)
    if _key_of(labels, context) == POSITION:
        raise _by_position(labels, class_param)


def _by_position(labels: ItemVersion, class_param: Clause) -> InputError:
    return InputError(
        f"'{labels.name}' names its units by their position, which says nothing of these. "
        "Derive it again with --id, or from this very item.",
        class_param.place,
    )


def _key_of(labels: ItemVersion, context: Context) -> str | None:
    """Find the XPath that names a result's units. It is None for a user's own table, a primary key or a file."""
    units = (recorded(labels, tag) for tag in ("CLASSIFICATION-UNIT", "TREE-UNIT"))
    unit, found = next((one for one in units if one is not None), None), recorded(labels, "UNIT-NAME")
    if found is not None:
        return found.get("select")
    if unit is None:
        return None
    if unit.get("id") or not isinstance(labels.layout, TabularLayout):
        return unit.get("id")
    # Results of xdmsql 0.1 do not record that they went by position.
    layouts = [item.layout for item in context.state.inputs(labels)[:1]]
    tables = [table for layout in layouts if isinstance(layout, TabularLayout) for table in layout.tables]
    is_keyed = any(len(table.primary_key) == 1 for table in tables)
    is_number = any(column.name == "unit" and column.type == "bigint" for column in labels.layout.tables[0].columns)
    return POSITION if is_number and not is_keyed else None
