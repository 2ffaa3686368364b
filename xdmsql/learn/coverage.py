"""The coverage engine: which individuals each of many atomsets holds for."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from xdmsql.compile.relational import coverage as steps
from xdmsql.compile.relational.atomsets import Atomset, bound_variables, independent_parts, renumbered, variables
from xdmsql.compile.relational.join_tree import JoinNode, Shape, Tree, join_tree
from xdmsql.compile.relational.relations import Key, Relations, Source
from xdmsql.errors import LimitError
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Relation, Step

_PARTS_A_STATEMENT = 1024
_SPLIT_ROWS = 2000  # below this, a second connection costs more than it gains
_MASK_BYTES = 2**28  # over the rows of the largest relation, which bounds a statement's memory
_BITMAP_BYTES = 2**26  # of the atomsets that one statement counts
_JOIN_ROWS_A_RESULT = 4  # times the limit


class Coverage(NamedTuple):
    individuals: int
    fingerprint: bytes | None


class CoverageEngine:
    """Each independent part of an atomset is evaluated once, however many atomsets and calls have it."""

    def __init__(
        self, runner: Runner, relations: Relations, sources: Mapping[str, Source], key: Key, rows: int, limit: int
    ) -> None:
        """`sources` are shared work tables, and `rows` is the size of the largest."""
        self.relations = relations
        self.sources = sources
        self.key = key
        self.people = runner.run(steps.individuals(key, sources[key.relation]), share=True)
        self.blame: Callable[[str], str] = lambda relation: f"the atoms of {relation}"
        self._runner = runner
        self._most_rows = max(_JOIN_ROWS_A_RESULT * limit, 20 * rows)
        self._batch = max(64, min(_PARTS_A_STATEMENT, 8 * _MASK_BYTES // max(rows, 1) // 64 * 64))
        self._split = rows >= _SPLIT_ROWS
        self._parts: dict[Atomset, int] = {}
        self._bitmaps: list[Relation] = []

    def count(self, atomsets: Sequence[Atomset], *, fingerprints: bool = False) -> list[Coverage]:
        if not self.people.rows:
            return [Coverage(0, None)] * len(atomsets)
        parts = self._evaluated(atomsets)
        batch = max(1, 8 * _BITMAP_BYTES // self.people.rows)
        counting = (
            steps.counts(parts[at : at + batch], self._bitmaps, fingerprints=fingerprints)
            for at in range(0, len(parts), batch)
        )
        return [Coverage(*row) for step in counting for row in self._runner.fetch(step)]

    def covered(self, atomset: Atomset) -> Step:
        """The keys of the individuals."""
        return steps.covered(self._evaluated([atomset])[0], self._bitmaps, self.people, self.key)

    def _evaluated(self, atomsets: Sequence[Atomset]) -> list[list[int]]:
        key_variables = range(len(self.key.columns))
        new: dict[Shape, list[tuple[int, Tree]]] = defaultdict(list)
        numbers = []
        for atomset in atomsets:
            own = []
            for literals in independent_parts(atomset or (self.key.atom,), key_variables):
                part = renumbered(literals, len(key_variables))
                if part not in self._parts:
                    tree = self._tree(part)
                    new[tree.shape].append((self._parts.setdefault(part, len(self._parts)), tree))
                own.append(self._parts[part])
            numbers.append(own)
        batches: list[list[tuple[int, Tree]]] = []
        for alike in new.values():
            size = math.ceil(len(alike) / math.ceil(len(alike) / self._batch))
            batches += (alike[at : at + size] for at in range(0, len(alike), size))
        self._evaluate(batches)
        return numbers

    def _tree(self, part: Atomset) -> Tree:
        key_variables = range(len(self.key.columns))
        bound = bound_variables(part)
        about_the_key = not bound or any(v in key_variables for literal in part for v in variables(literal))
        if about_the_key and not bound.issuperset(key_variables):
            part = (self.key.atom, *part)
        return join_tree(part, key_variables if about_the_key else (), self.relations)

    def _evaluate(self, batches: list[list[tuple[int, Tree]]]) -> None:
        roots = [JoinNode.of(batch[0][1].shape) for batch in batches]
        for root, batch in zip(roots, batches, strict=True):
            for bit, (_, tree) in enumerate(batch):
                tree.lay_over(root, 1 << bit)
        cuts, sources = steps.cuts_of(roots), dict(self.sources)
        for name in (name for name, tested in cuts.items() if tested):
            coded = self._runner.run(
                steps.coded_rows(name, self.relations, sources[name], cuts[name]), share=self._split
            )
            sources[name] = Source(coded.code, sources[name].columns)
        key_types = [self.relations[self.key.relation].types[column] for column in self.key.columns]
        statements = []
        # The largest joins start first, so that the connections finish together.
        for root, batch in sorted(zip(roots, batches, strict=True), key=lambda pair: -pair[0].effort):
            compiler = steps.TreeCompiler(self.relations, sources, cuts, len(batch), self._most_rows)
            step = compiler.part_bitmaps(root, [number for number, _ in batch], self.people, key_types)
            statements.append(step.refusing_with(self._too_large(root)))
        self._bitmaps += self._runner.run_all(statements, split=self._split)

    def _too_large(self, root: JoinNode) -> LimitError:
        widest = max((node.shape[0] for node in root.walk()), key=len)
        ((relation, _),) = Counter(name for name, _ in widest).most_common(1)
        return LimitError(
            f"Joining {self.blame(relation)} in a cycle or under a comparison gives over {self._most_rows:,} rows. "
            "Use fewer of them, add constants, or raise the limit with --limit."
        )
