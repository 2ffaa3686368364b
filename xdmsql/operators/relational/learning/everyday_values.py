"""The choice of a relation's derived columns, from its types and a look at its first rows."""

from collections.abc import Collection, Iterator
from itertools import combinations

from xdmsql.compile.private_values import is_private
from xdmsql.compile.relational import derived_columns
from xdmsql.compile.relational.derived_columns import DerivedColumn
from xdmsql.compile.relational.relations import MOMENT, RelationSchema, Source, domain
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Sql

MAX_COMPARED_DATES = 6  # of one row, each against each other

_VALUES_A_STATEMENT = 500


def everyday_values(
    runner: Runner, relation: RelationSchema, source: Source, columns: Collection[str], nullable: Collection[str]
) -> list[DerivedColumn]:
    """List the derived columns that can tell a relation's rows apart.

    They read only `columns`, which `source` has. Those that are `nullable` are tested for being missing.
    """
    own = [column for column in relation.types if column in columns]
    rows, values = Sql(source.table), {column: f"source.{source.columns[column]}" for column in own}
    dates = [column for column in own if domain(relation.types[column]) == MOMENT]
    timed = [column for column in dates if relation.types[column] != "date"]
    found = [DerivedColumn("days", pair) for pair in combinations(dates[:MAX_COMPARED_DATES], 2)]
    found += (DerivedColumn("hour", (column,)) for column in timed)
    found += (DerivedColumn(part, (column,)) for column in dates for part in ("weekday", "month"))
    for column in (column for column in own if column in relation.containers):
        found += _members(runner, rows, column, values[column], relation.containers[column])
    varied = []
    for at in range(0, len(found), _VALUES_A_STATEMENT):
        some = found[at : at + _VALUES_A_STATEMENT]
        ((differ,),) = runner.fetch(derived_columns.varying(rows, [one.code(values, relation.types) for one in some]))
        varied += [one for one, differs in zip(some, differ, strict=True) if differs or _may_be_flag(one)]
    return [*varied, *(DerivedColumn("missing", (column,)) for column in own if column in nullable)]


def _may_be_flag(derived: DerivedColumn) -> bool:
    """Tell whether a value says something by being there, though it is always the same."""
    return derived.function == "text"


def _members(runner: Runner, rows: Sql, column: str, value: str, container: str) -> Iterator[DerivedColumn]:
    for path, in_array, is_number, member in runner.fetch(derived_columns.common_members(rows, value, container)):
        if any(map(is_private, path)) or is_private(member and member.strip('"'), "_".join([column, *path])):
            continue
        if member:
            functions = ["has"]
        elif in_array:
            functions = ["length", "sum", "max"] if is_number else ["length"]
        else:
            functions = ["number" if is_number else "text"]
        yield from (DerivedColumn(function, (column,), container, tuple(path), member or "") for function in functions)
