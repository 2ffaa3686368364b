"""What is known of the values in the work tables. Each thing is looked up once, and many in one statement."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from xdmsql.compile.private_values import private_fields
from xdmsql.compile.relational import profiles
from xdmsql.compile.relational.relations import Source
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Sql

Column = tuple[str, str]  # with its relation

LARGE_ROWS = 50_000  # from here on, each look at a table is a statement of its own

_LOOKS_A_STATEMENT = 200


class Profile:
    """Answers questions about the values in the work tables, starting with their sizes and nulls."""

    def __init__(self, runner: Runner, sources: Mapping[str, Source], rows: int) -> None:
        """`rows` is the size of the largest source."""
        self._runner = runner
        self._sources = sources
        self._rows = rows
        self._answers: dict[Sql, Any] = {}
        self.sizes: dict[str, int] = {}
        self.nulls: dict[Column, int] = {}  # of the columns that have some
        self.full: dict[str, set[str]] = {}  # the columns without a null
        counts = self.answers("value_counts", list(map(profiles.value_counts, sources.values())))
        for (name, source), (total, *present) in zip(sources.items(), counts, strict=True):
            self.sizes[name] = total
            values = dict(zip(source.columns, present, strict=True))
            self.nulls |= {(name, column): total - own for column, own in values.items() if own < total}
            self.full[name] = {column for column, own in values.items() if own == total}

    def different_values(self, columns: Iterable[Column]) -> dict[Column, int]:
        queries = {(name, column): profiles.different_values(self._sources[name], column) for name, column in columns}
        return dict(zip(queries, self.answers("different_values", list(queries.values())), strict=True))

    def private_columns(self, columns: Mapping[Column, str]) -> list[Column]:
        """Find the columns that hold secrets or contact details. Each comes with the name that it is judged by."""
        by_relation: dict[str, list[Column]] = {}
        for column in columns:
            by_relation.setdefault(column[0], []).append(column)
        steps = (
            private_fields(
                Sql(f"SELECT * FROM {self._sources[name].table} source"),
                [(columns[column], Sql(self._sources[name].columns[column[1]])) for column in own],
            ).kept()
            for name, own in by_relation.items()
        )
        found = zip(by_relation.values(), self._runner.fetch_all(list(steps)), strict=True)
        return [own[place] for own, places in found for (place,) in places]

    def answers(self, name: str, queries: Sequence[Sql]) -> list[Any]:
        """Give the one value of each query, and run only those that are new. All values must be of one type."""
        new = [query for query in dict.fromkeys(queries) if query not in self._answers]
        size = 1 if self._rows >= LARGE_ROWS else _LOOKS_A_STATEMENT
        batches = [new[at : at + size] for at in range(0, len(new), size)]
        steps = [profiles.side_by_side(name, batch).with_work(self._rows / len(batches)).kept() for batch in batches]
        for batch, (row,) in zip(batches, self._runner.fetch_all(steps), strict=True):
            self._answers.update(zip(batch, row, strict=True))
        return [self._answers[query] for query in queries]
