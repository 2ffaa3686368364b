"""The coverage engine: which individuals each of many atomsets holds for."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count, groupby
from typing import Any, NamedTuple

from xdmsql.compile.placement import on_shards
from xdmsql.compile.relational import coverage as steps
from xdmsql.compile.relational import masks
from xdmsql.compile.relational.atomsets import Atomset, Pattern, atoms_in, independent_parts, variables
from xdmsql.compile.relational.join_tree import JoinNode, Shape, Tests, Tree, join_tree, without_tests
from xdmsql.compile.relational.learning import regions
from xdmsql.compile.relational.relations import Key, Relations, RelationSchema, Source, merged_rows
from xdmsql.errors import LimitError
from xdmsql.operators.relational.bias.key_bias import root_column
from xdmsql.operators.relational.column_profile import LARGE_ROWS, Profile
from xdmsql.operators.relational.logic.templates import Filling, Template
from xdmsql.postgres.runner import Chore, Row, Runner
from xdmsql.steps import Relation, Sql, Step

_PARTS_A_STATEMENT = 1024
_WORK_A_ROW = 15  # what a batch of parts costs for each row of the largest relation, in rows handled
_FEWEST_PARTS_TO_DEAL = 512  # of one shape; fewer are joined once, since each statement repeats the joins
_EFFORT_A_STATEMENT = 1_000_000  # in rows, up to which several join trees share one
_TREES_A_STATEMENT = 32
# These keep a statement small enough to plan, however wide the data is.
_COLUMNS_A_TREE = 128
_RELATIONS_A_TREE = 24
_BRANCHES_A_STATEMENT = 512  # nodes and tested columns
_SPARE_CUTS = 200  # of earlier batches, that a column's regions keep
_MASK_BYTES = 2**28  # over the rows of the largest relation, which bounds a statement's memory
_BITMAP_BYTES = 2**26  # of the atomsets that one statement counts
_KEPT_BYTES = 2**30  # of bitmaps, on the server's disk
_LOOSE_TABLES = 24  # of bitmaps, before they are put in one
_JOIN_ROWS_A_RESULT = 4  # times the limit
_JOIN_ROWS_A_ROW = 20  # times the largest relation
_BITS = Sql("bits")


class Coverage(NamedTuple):
    individuals: int
    fingerprint: bytes | None


@dataclass(eq=False)
class _Joins:
    """What all parts share that differ only in their tests."""

    tree: Tree
    relations: set[str]


class _Part(NamedTuple):
    number: int
    joins: _Joins
    tests: tuple[Tests, ...]


class CoverageEngine:
    """Evaluates atomsets on the server. Each independent part is joined once, however many atomsets have it."""

    def __init__(
        self,
        runner: Runner,
        relations: Relations,
        sources: Mapping[str, Source],
        key: Key,
        rows: int,
        limit: int,
        *,
        learning: bool = True,
    ) -> None:
        """`sources` are work tables, and `rows` is the size of the largest.

        Only a caller that is `learning` reads bitmaps or the numbers in `people`. For any other, each shard of a
        cluster may number its own individuals.
        """
        self._placed: Callable[[Step], Step] = (lambda step: step) if learning else on_shards
        self.relations = relations
        self.sources = sources
        self.key = key
        self.rows = rows
        self.people = runner.run(self._placed(steps.individuals(key, sources[key.relation])).kept())
        self.profile = Profile(runner, sources, rows)
        self.blame: Callable[[str], str] = lambda relation: f"the atoms of {relation}"
        self._runner = runner
        self.most_rows = max(_JOIN_ROWS_A_RESULT * limit, _JOIN_ROWS_A_ROW * rows)  # of one join
        self._batch = max(64, min(_PARTS_A_STATEMENT, 8 * _MASK_BYTES // max(rows, 1) // 64 * 64))
        self._work = rows * _WORK_A_ROW
        self._parts: dict[tuple[_Joins, tuple[Tests, ...]], int] = {}
        self._numbers = count()
        self._joins: dict[Atomset, _Joins] = {}
        self._cuts: dict[str, Mapping[str, Sequence[Any]]] = {}
        self._coded = dict(sources)
        self._coded_tables: dict[str, Relation] = {}
        self._bitmaps: list[Relation] = []
        self._store: Relation | None = None

    def number_all_together(self) -> None:
        """Let a caller read bitmaps after all. It must not have counted anything yet."""
        self._placed = lambda step: step
        if self._runner.is_distributed(self.people):
            self.people = self._runner.run(steps.individuals(self.key, self.sources[self.key.relation]).kept())

    def count(
        self, atomsets: Sequence[Atomset], *, fingerprints: bool = False, meanwhile: Chore | None = None
    ) -> list[Coverage]:
        """Count the individuals that each atomset covers. `meanwhile` is called if the server leaves time to spare."""
        if not self.people.rows:
            return [Coverage(0, None)] * len(atomsets)
        return self._counts(self._evaluated(atomsets, meanwhile), fingerprints=fingerprints)

    def count_filled(self, patterns: Sequence[tuple[Template, Sequence[Filling]]]) -> list[Coverage]:
        """Count patterns with their fingerprints, and take each template apart only once."""
        parts_of = cache(lambda template: [self._split(tuple(part)) for part in self._independent(template.atoms)])

        def filled(own: Tests, fillings: Sequence[Filling]) -> Tests:
            return tuple([(column, fillings[slot.value].test) for column, slot in own])

        parts = (
            [(joins, tuple([own and filled(own, fillings) for own in tests])) for joins, tests in parts_of(template)]
            for template, fillings in patterns
        )
        return self._counts(self._numbered(parts), fingerprints=True)

    def measure(self, atomsets: Sequence[Atomset], outputs: Sql, meanwhile: Chore | None = None) -> list[Row]:
        """Compute, for each atomset, `outputs` of the `bits` that stand for the individuals that it covers."""
        combining = self._combining(self._evaluated(atomsets, meanwhile), outputs)
        return [row for step in combining for row in self._runner.fetch(step)]

    def bitmaps(self, atomsets: Sequence[Atomset], outputs: Sql = _BITS) -> Sql:
        """Write a query for the `bits` of each `atomset`. It holds until the next call."""
        return steps.combined(self._evaluated(atomsets), self._bitmaps, outputs).query()

    def redefine(self, relations: Sequence[RelationSchema], sources: Mapping[str, Source]) -> None:
        """Add relations, or give them other rows. Only this engine sees them."""
        self.relations = {**self.relations, **{relation.name: relation for relation in relations}}
        self.sources = {**self.sources, **sources}
        for name, source in sources.items():
            self._replace_coded(name, source, {})
        self._joins = {atoms: joins for atoms, joins in self._joins.items() if joins.relations.isdisjoint(sources)}
        self._parts = {part: number for part, number in self._parts.items() if part[0].relations.isdisjoint(sources)}

    def fan_outs(self, atoms: Pattern) -> list[float]:
        """Estimate the rows that each atom joins to one, if rows are spread evenly over what they refer to."""
        known, sizes, fan_outs = set(range(len(self.key.columns))), self.profile.sizes, []
        for atom in atoms:
            given, size = [column for column, term in atom.arguments if term in known], sizes[atom.relation]
            tables = (root_column(self.relations, atom.relation, column)[0] for column in given)
            fan_outs.append(max(size / max(math.prod(sizes.get(table, size) for table in tables), 1), 1))
            known.update(variables(atom))
        return fan_outs

    def covered(self, atomset: Atomset) -> Step:
        """Give the step that lists the keys of the individuals that an atomset covers."""
        return steps.covered(self._evaluated([atomset])[0], self._bitmaps, self.people, self.key)

    def _counts(self, parts: Sequence[Sequence[int]], *, fingerprints: bool) -> list[Coverage]:
        counting = map(steps.summed, self._combining(parts, steps.counts(fingerprints=fingerprints)))
        return [Coverage(*row[:2]) for step in counting for row in self._runner.fetch(step)]

    def _combining(self, parts: Sequence[Sequence[int]], outputs: Sql) -> Iterator[Step]:
        batch = max(1, 8 * _BITMAP_BYTES // max(self.people.rows, 1))
        return (steps.combined(parts[at : at + batch], self._bitmaps, outputs) for at in range(0, len(parts), batch))

    def _independent(self, atomset: Atomset) -> list[list[Any]]:
        return independent_parts(atomset or (self.key.atom,), range(len(self.key.columns)))

    def _split(self, literals: Atomset) -> tuple[_Joins, tuple[Tests, ...]]:
        """Split an independent part into its joins and its tests."""
        atomset, tests = without_tests(merged_rows(literals, self.relations), len(self.key.columns))
        if atomset not in self._joins:
            relations = {atom.relation for atom in atoms_in(atomset)}
            self._joins[atomset] = _Joins(join_tree(atomset, self.key, self.relations), relations)
        return self._joins[atomset], tests

    def _evaluated(self, atomsets: Sequence[Atomset], meanwhile: Chore | None = None) -> list[list[int]]:
        split = cache(self._split)  # the refinements of one atomset repeat all its parts but one
        return self._numbered(([split(tuple(part)) for part in self._independent(one)] for one in atomsets), meanwhile)

    def _numbered(
        self, atomsets: Iterable[Iterable[tuple[_Joins, tuple[Tests, ...]]]], meanwhile: Chore | None = None
    ) -> list[list[int]]:
        """Make the bitmaps that are still missing, and give the numbers of each atomset's parts."""
        self._tidy()
        by_joins: dict[_Joins, list[_Part]] = defaultdict(list)
        numbers = []
        for parts in atomsets:
            own = []
            for part in parts:
                if (known := self._parts.get(part)) is None:
                    known = self._parts[part] = next(self._numbers)
                    by_joins[part[0]].append(_Part(known, *part))
                own.append(known)
            numbers.append(own)
        new: dict[Shape, list[_Part]] = defaultdict(list)
        # Parts with like trees go together, so that each statement has few nodes.
        for joins in sorted(by_joins, key=lambda joins: joins.tree.outline):
            new[joins.tree.shape] += by_joins[joins]
        batches: list[list[_Part]] = []
        shares = self._runner.parts_for(self._work) if new else 1
        for alike in new.values():
            # On large data, each shape gets connections for its share of the different joins.
            trees = len({part.joins for part in alike}) if self.rows >= LARGE_ROWS else 1
            fewest = min(trees, math.ceil(shares * trees / len(by_joins)))
            fewest = shares if len(alike) >= _FEWEST_PARTS_TO_DEAL else fewest
            size = math.ceil(len(alike) / max(fewest, math.ceil(len(alike) / self._batch)))
            batches += _batches(alike, size)
        if batches:
            self._evaluate(batches, meanwhile)
        return numbers

    def _tidy(self) -> None:
        """Merge or drop the tables of bitmaps. A learner calls many times, and each table slows later statements."""
        if len(self._parts) * self.people.rows > 8 * _KEPT_BYTES:
            self._runner.drop(*self._bitmaps)
            self._parts, self._bitmaps, self._store = {}, [], None
        if len(self._bitmaps) > _LOOSE_TABLES and not self._runner.is_distributed(self.people):
            if self._store is None:
                self._store = self._runner.run(steps.bitmap_store())
                self._runner.fetch(steps.index_bitmaps(self._store))
            loose = [table for table in self._bitmaps if table is not self._store]
            self._runner.fetch(steps.keep_bitmaps(self._store, loose))
            self._runner.drop(*loose)
            self._bitmaps = [self._store]

    def _evaluate(self, batches: list[list[_Part]], meanwhile: Chore | None) -> None:
        roots = [JoinNode.of(batch[0].joins.tree.shape) for batch in batches]
        for root, batch in zip(roots, batches, strict=True):
            first = 0
            for joins, alike in groupby(batch, key=lambda part: part.joins):
                tests = [part.tests for part in alike]
                joins.tree.lay_over(root, first, tests)
                first += len(tests)
        bundles = self._bundles(roots)
        self._code(regions.cuts_of(roots))
        key_types = [self.relations[self.key.relation].types[column] for column in self.key.columns]
        statements = []
        for bundle in bundles:
            flows = [(self._flow(roots[at]), [part.number for part in batches[at]]) for at in bundle]
            step = self._placed(steps.part_bitmaps(flows, self.people, key_types)).with_work(self._work / len(bundles))
            statements.append(step.refusing_with(self._too_large([roots[at] for at in bundle])))
        self._bitmaps += self._runner.run_all(statements, meanwhile=meanwhile)

    def _flow(self, root: JoinNode) -> masks.MaskFlow:
        return masks.MaskFlow(root, self.relations, self._coded, self._cuts, self.most_rows, self.key)

    def _bundles(self, roots: Sequence[JoinNode]) -> list[list[int]]:
        """Deal the trees into statements. The largest start first, so that the connections finish together."""
        efforts = [root.effort * self.rows for root in roots]
        most = min(_EFFORT_A_STATEMENT, sum(efforts) / self._runner.parts_for(self._work))
        bundles: list[list[int]] = []
        room, branches = 0.0, 0
        for at in sorted(range(len(roots)), key=lambda at: -efforts[at]):
            if room <= efforts[at] / 2 or len(bundles[-1]) == _TREES_A_STATEMENT or branches > _BRANCHES_A_STATEMENT:
                bundles.append([])
                room, branches = most, 0
            bundles[-1].append(at)
            room -= efforts[at]
            branches += _branches(roots[at])
        return bundles

    def _code(self, wanted: Mapping[str, Mapping[str, Sequence[Any]]]) -> None:
        """Code the tested columns as regions. These are kept, since later batches mostly repeat constants."""
        codings, sizes = {}, self.profile.sizes
        for name in sorted(wanted, key=lambda name: -sizes.get(name, 0)):
            tested, known, source = wanted[name], self._cuts.setdefault(name, {}), self.sources[name]
            if not regions.is_coded_ahead(source):
                self._cuts[name] = tested
            elif not all(column in known and set(values) <= set(known[column]) for column, values in tested.items()):
                few = {column: values for column, values in known.items() if len(values) <= _SPARE_CUTS}
                cuts = few | {c: regions.in_order({*few.get(c, ()), *values}) for c, values in tested.items()}
                coding = self._placed(regions.coded_rows(name, self.relations, source, cuts))
                self._cuts[name], codings[name] = cuts, coding.with_work(sizes.get(name, 0))
        for name, coded in zip(codings, self._runner.run_all(list(codings.values())), strict=True):
            self._replace_coded(name, Source(coded.code, self.sources[name].columns), self._cuts[name])
            self._coded_tables[name] = coded

    def _replace_coded(self, name: str, source: Source, cuts: Mapping[str, Sequence[Any]]) -> None:
        if name in self._coded_tables:
            self._runner.drop(self._coded_tables.pop(name))
        self._cuts[name], self._coded[name] = cuts, source

    def _too_large(self, roots: Sequence[JoinNode]) -> LimitError:
        widest = max((node.shape[0] for root in roots for node in root.walk()), key=len)
        ((relation, _),) = Counter(name for name, _ in widest).most_common(1)
        return LimitError(
            f"Joining {self.blame(relation)} in a cycle or under a comparison gives over {self.most_rows:,} rows. "
            "Use fewer of them, add constants, or raise the limit with --limit."
        )


def _batches(parts: Sequence[_Part], size: int) -> list[list[_Part]]:
    """Cut the parts into runs of at most `size`, each with few enough relations and tested columns for one tree."""
    batches: list[list[_Part]] = [[]]
    relations, columns = set[str](), set[str]()
    for part in parts:
        if len(batches[-1]) == size or len(relations) >= _RELATIONS_A_TREE or len(columns) >= _COLUMNS_A_TREE:
            batches.append([])
            relations, columns = set(), set()
        batches[-1].append(part)
        relations |= part.joins.relations
        columns.update([column for tests in part.tests for column, _ in tests])
    return batches


def _branches(root: JoinNode) -> int:
    """Count the tree's ways to fill a slot, and the columns that each tests."""
    ways = (by_tests for node in root.walk() for slot in node.slots for by_tests in slot.values())
    return sum(1 + len({column for tests in by_tests for column, _ in tests}) for by_tests in ways)
