"""The steps that count the values which a comparison cannot read."""

from collections import defaultdict
from collections.abc import Iterator

from xdmsql.compile.xpath.comparisons import NUMBER
from xdmsql.compile.xpath.node_set import Compared, Navigator
from xdmsql.compile.xpath.scalars import Text, to_moment, to_number, trimmed
from xdmsql.steps import Sql, Step, all_of, joined, sql

_MOST_A_STEP = 200
_EXAMPLE_LENGTH = 40


def count_incomparable(navigator: Navigator) -> Iterator[tuple[Step, list[Compared]]]:
    """Make steps that each give an array of counts and one of examples, for the values yielded with them."""
    by_rows = defaultdict(list)
    for one in navigator.compared.values():
        by_rows[one.rows].append(one)
    for rows, alike in by_rows.items():
        for start in range(0, len(alike), _MOST_A_STEP):
            compared = alike[start : start + _MOST_A_STEP]
            values = [sql("{v} AS {name}", v=_unreadable(one), name=Sql(f"v{n}")) for n, one in enumerate(compared)]
            numbers = range(len(compared))
            step = Step(
                "incomparable_values",
                "SELECT ARRAY[{counts}], ARRAY[{examples}] FROM (SELECT {values} FROM {rows} OFFSET 0) compared",
                counts=Sql(", ".join(f"count(v{n})" for n in numbers)),
                examples=Sql(", ".join(f'left(min(v{n} COLLATE "C"), {_EXAMPLE_LENGTH})' for n in numbers)),
                values=joined(", ", values),
                rows=rows,
            )
            yield step, compared


def _unreadable(one: Compared) -> Sql:
    """Give a text that is neither blank nor any of the readings, and else null."""
    text = Text(one.text)
    number = to_number(text)
    read = (number.exact or number.sql if kind == NUMBER else to_moment(text, kind) for kind in one.readings)
    return sql(
        "CASE WHEN {fails} THEN nullif({text}, '') END",
        fails=all_of(sql("{value} IS NULL", value=value) for value in read),
        text=trimmed(text),
    )
