"""The values of each path's rows that are worth aggregating, chosen from a sample of what the examples see."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import log
from typing import NamedTuple

from xdmsql.compile.private_values import is_private
from xdmsql.compile.relational.derived_columns import DerivedColumn
from xdmsql.compile.relational.features import samples
from xdmsql.compile.relational.features.definitions import AGE, CATEGORY, DATE, NUMBER, TEST, Cell, Path
from xdmsql.compile.relational.features.queries import FeatureQueries
from xdmsql.compile.relational.relations import MOMENT_TYPES, Source
from xdmsql.mining.amounts import KEY_NAME
from xdmsql.operators.relational.features.paths import Branch, open_columns
from xdmsql.operators.relational.learning.everyday_values import everyday_values
from xdmsql.operators.relational.setting import Setting
from xdmsql.operators.units.identifiers import SERIAL_NAME
from xdmsql.postgres.runner import Runner
from xdmsql.schema.layout import EXAMPLE, INTEGER_TYPES, NUMBER_TYPES
from xdmsql.steps import Relation, Sql

MAX_COLUMNS = 1000  # of a row and of those that it refers to
MAX_CATEGORIES = 250  # of a value that is not aggregated
_VALUES_A_STATEMENT = 1500
_FEWEST_HOLDERS = 3
_FEW_CATEGORIES = 30  # up to which the latest row's is a feature
_JUDGED_VALUES = 20  # of a column, for whether it is private
_CODE_NAME = re.compile(r"(?i)(type|code|kind|status|category|class|zip)$")


class Frequent(NamedTuple):
    """One of a column's commonest values in the sample."""

    text: str
    rows: int
    holders: int
    chi_square: float


@dataclass
class PathValues:
    """What the sample of a branch's rows shows."""

    cells: list[Cell] = field(default_factory=list)
    age: float = 0  # of the oldest row, in seconds
    holders: int = 0  # the different individuals or parents that the rows belong to


class ValueChoice:
    """Chooses numbers, categories and tests for many branches at once."""

    def __init__(self, setting: Setting, runner: Runner, queries: FeatureQueries, *, tests: int) -> None:
        """A column gets up to so many `tests` of its commonest values, and as many of those that go with the class."""
        self._setting, self._runner, self._queries, self._tests = setting, runner, queries, tests
        self.private: set[str] = set()

    def of(self, branches: Sequence[Branch], key_repeats: bool) -> list[PathValues]:
        runner, columns = self._runner, [self._columns(branch, key_repeats) for branch in branches]
        drawing = [
            samples.sampled_rows(self._queries, branch.path, own, is_owned=branch.is_owned).with_work(
                self._setting.sizes.get(branch.relation, 0)
            )
            for branch, own in zip(branches, columns, strict=True)
        ]
        tables = runner.run_all(drawing)
        cells = [self._cells(*parts) for parts in zip(branches, columns, tables, strict=True)]
        looks = []
        for table, own in zip(tables, cells, strict=True):
            texts = [value for cell, value in own.items() if cell.reading == CATEGORY]
            looks.append(samples.column_ranges(table, list(own.values())))
            looks.append(samples.frequent_values(table, texts, MAX_CATEGORIES))
        answers = runner.fetch_all(looks)
        found = []
        for branch, table, own, (ranges,), frequent in zip(
            branches, tables, cells, answers[::2], answers[1::2], strict=True
        ):
            texts_of = defaultdict(list)
            for place, *row in frequent:
                texts_of[place].append(Frequent(*row))
            categories = {cell: texts_of[n] for n, cell in enumerate(c for c in own if c.reading == CATEGORY)}
            chosen = self._chosen(
                branch, table.rows, dict(zip(own, zip(*ranges[2:], strict=True), strict=True)), categories
            )
            found.append(PathValues(list(chosen), ranges[0] or 0, ranges[1]))
        return found

    def _columns(self, branch: Branch, key_repeats: bool) -> list[tuple[Path, str]]:
        """List the columns that may say something: none that only name the row, or the one that it was reached from."""
        columns: list[tuple[Path, str]] = []
        for lookups in branch.lookups[bool(key_repeats and not branch.path) :]:
            relation = self._setting.relations[_table(branch, lookups)]
            entry = (lookups or branch.path)[-1].columns if lookups or branch.path else self._setting.key.columns
            naming = {EXAMPLE, *entry, *(relation.primary_key if len(relation.primary_key) == 1 else ())}
            columns += ((lookups, name) for name in open_columns(self._setting, relation.name) if name not in naming)
        return columns[:MAX_COLUMNS]

    def _cells(self, branch: Branch, columns: Sequence[tuple[Path, str]], sample: Relation) -> dict[Cell, Sql]:
        """List the ways to read the sampled columns, each with its SQL on the sample. Foreign keys come last."""
        cells, keys = {}, {}
        for lookups in branch.lookups:
            relation = self._setting.relations[_table(branch, lookups)]
            names = {name: f"s{place}" for place, (own, name) in enumerate(columns) if own == lookups}
            codes = {name: f"source.{code}" for name, code in names.items()}
            referring = {name for link in relation.foreign_keys for name in link.columns}
            # The row that dates this one, such as its race or its invoice, never comes again.
            dating = self._setting.timeline.of(relation.name).parents if self._setting.timeline else ()
            once = {name for link in dating if self._is_event(link.table) for name in link.columns}
            for name in (name for name in names if name not in relation.containers):
                kind = relation.types[name]
                if kind in MOMENT_TYPES:
                    cells[Cell(lookups, name, AGE if self._setting.timeline else DATE)] = Sql(codes[name])
                elif name in referring:
                    if name not in once:
                        keys[Cell(lookups, name, CATEGORY)] = Sql(codes[name])
                else:
                    cells |= {Cell(lookups, name, how): Sql(codes[name]) for how in self._readings(branch, name, kind)}
            if sample.rows and not branch.is_far:
                for one in everyday_values(self._runner, relation, Source(sample.code, names), names, ()):
                    reading = NUMBER if one.type in NUMBER_TYPES else CATEGORY
                    cells[Cell(lookups, one, reading)] = Sql(one.code(codes, relation.types))
        return dict(list((cells | keys).items())[:_VALUES_A_STATEMENT])

    def _is_event(self, relation: str) -> bool:
        return bool(self._setting.timeline and self._setting.timeline.has_events(relation))

    def _readings(self, branch: Branch, name: str, kind: str) -> list[str]:
        """Tell whether a column is a number, a category, or perhaps either, as a whole number may be a code."""
        if kind not in NUMBER_TYPES or KEY_NAME.search(name) or SERIAL_NAME.search(name):
            return [CATEGORY]
        may_be_code = _CODE_NAME.search(name) or (branch.path and not self._setting.timeline)
        return [NUMBER, CATEGORY] if kind in INTEGER_TYPES and may_be_code else [NUMBER]

    def _chosen(
        self,
        branch: Branch,
        size: int,
        ranges: dict[Cell, tuple[int, str | None, str | None]],
        categories: dict[Cell, list[Frequent]],
    ) -> Iterator[Cell]:
        seen = set()
        for cell, (count, least, greatest) in ranges.items():
            if not count or (least == greatest and count == size):
                continue
            frequent = categories.get(cell, [])
            if self._is_private(branch, cell, [one.text for one in frequent[:_JUDGED_VALUES]] or [least, greatest]):
                continue
            if branch.path and count < size and isinstance(cell.column, str) and not cell.lookups:
                yield Cell((), DerivedColumn("missing", (cell.column,)), TEST, "true")
            if cell.reading != CATEGORY:
                yield cell
                continue
            # A key and the name that it stands for have the same counts, and so do any two columns that go together.
            counts = tuple(sorted(one[1:3] for one in frequent))
            if len(counts) > 2 and counts in seen:
                continue
            seen.add(counts)
            yield from self._of_categories(branch, cell, frequent, is_code=replace(cell, reading=NUMBER) in ranges)

    def _of_categories(self, branch: Branch, cell: Cell, frequent: list[Frequent], *, is_code: bool) -> Iterator[Cell]:
        name = _name(cell)
        shared = [one for one in frequent if one.holders >= _FEWEST_HOLDERS and one.text.strip()]
        is_whole = not branch.path or (len(frequent) <= _FEW_CATEGORIES and not is_code)
        texts = (one.text.strip() for one in shared if not is_private(one.text, name))
        if is_whole and (listed := tuple(dict.fromkeys(texts))):
            yield replace(cell, categories=listed)
        if not branch.path:
            return
        # Of many values, one always goes with the class by chance, up to about twice the logarithm of their number.
        telling = [one for one in shared if one.chi_square > 2 * log(len(shared)) + 4]
        is_remote = branch.is_far or len(cell.lookups) > 1 or not isinstance(cell.column, str)
        most = self._tests // 4 if is_remote and self._setting.timeline else self._tests
        commonest = [] if is_code and not _CODE_NAME.search(name) else shared[:most]
        if isinstance(cell.column, DerivedColumn) and cell.column.is_truth:
            commonest, telling = [one for one in shared if one.text == "true"], []
        best = sorted(telling, key=lambda one: -round(one.chi_square, 6))[:most]
        for text in dict.fromkeys(one.text for one in (*best, *commonest)):
            if not is_private(text, name):
                yield replace(cell, reading=TEST, equals=text)

    def _is_private(self, branch: Branch, cell: Cell, values: Sequence[str | None]) -> bool:
        name = _name(cell)
        if cell.reading in (DATE, AGE) or 2 * sum(is_private(value, name) for value in values) < len(values):
            return False
        self.private.add(f"{_table(branch, cell.lookups)}.{name}")
        return True


def _table(branch: Branch, lookups: Path) -> str:
    return lookups[-1].table if lookups else branch.relation


def _name(cell: Cell) -> str:
    column = cell.column
    return column if isinstance(column, str) else "_".join([*column.columns, *column.path])
