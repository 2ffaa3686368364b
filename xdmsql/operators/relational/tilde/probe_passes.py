"""Reading probes, in as few passes over the data as their joins allow."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from math import prod
from typing import NamedTuple

from xdmsql.compile import storing
from xdmsql.compile.relational.atomsets import Pattern
from xdmsql.compile.relational.learning import anchors, probe_joins, tree_levels
from xdmsql.compile.relational.learning.anchors import Anchor
from xdmsql.errors import LimitError
from xdmsql.operators.relational.column_profile import LARGE_ROWS
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.operators.relational.tilde.lookahead import Part, Prospect
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Relation, Step

_PROBES_A_STATEMENT = 64


class Request(NamedTuple):
    """A node's new prospects."""

    members: Anchor
    individuals: int
    part: Part | None  # the one that its test has made
    prospects: Sequence[Prospect]


class Prober:
    def __init__(self, runner: Runner, engine: CoverageEngine) -> None:
        self.runner, self.engine = runner, engine
        self.is_large = engine.rows >= LARGE_ROWS  # then a probe has a statement of its own
        self.readings: dict[Prospect, probe_joins.Readings] = {}  # a prospect whose join is too large has none
        self.too_large: set[str] = set()  # the relations at which a join was left out
        self.tables: list[Relation] = []
        self._most_rows = engine.most_rows
        self._anchors: dict[Part, Anchor] = {}
        self._answers: dict[Part, float] = {}  # for each individual
        self._numbers = count()

    def read(self, requests: Sequence[Request]) -> None:
        self._bind([(request, request.part) for request in requests if request.part and request.prospects])
        starts: dict[Prospect, list[Anchor]] = {}
        rows, individuals = dict[Prospect, float](), dict[Prospect, int]()
        for request, prospect in ((one, prospect) for one in requests for prospect in one.prospects):
            answers = prod(self._answers[part] for part in prospect.parts)
            rows[prospect] = request.individuals * answers * prod(self._fan_outs(prospect))
            if rows[prospect] > self._most_rows:
                self.too_large.add(prospect.probe.atoms[-1].relation)
                continue
            prospect.probe.number, individuals[prospect] = next(self._numbers), request.individuals
            starts[prospect] = [self._anchors[part] for part in prospect.parts] or [request.members]
        if self.is_large:
            self._share_joins(starts)
            # The largest start first, so that the connections finish together.
            batches = [[prospect] for prospect in sorted(starts, key=lambda prospect: -rows[prospect])]
        else:
            kinds = ([one for one in starts if one.probe.only_counts == kind] for kind in (False, True))
            size = _PROBES_A_STATEMENT
            batches = [alike[at : at + size] for alike in kinds for at in range(0, len(alike), size)]
        relations, sources = self.engine.relations, self.engine.sources
        steps = [
            probe_joins.readings([(one.probe, starts[one]) for one in batch], individuals[batch[0]], relations, sources)
            for batch in batches
        ]
        for batch, table in zip(batches, self.run(steps, analyzed=False), strict=True):
            cells = table.rows * max(len(one.probe.measures) for one in batch)
            self.readings |= dict.fromkeys(batch, probe_joins.Readings(table, batch[0].probe.only_counts, cells))

    def run(self, steps: Sequence[Step], *, analyzed: bool = True) -> list[Relation]:
        if self.is_large and (len(steps) == 1 or self.runner.connections() == 1):
            tables = [self.runner.run(step, share=True) for step in steps]
        else:
            tables = self.runner.run_all(steps, split=self.is_large)
        for table in tables if analyzed and self.is_large else ():
            self.runner.fetch(storing.analyze(table))
        self.tables += tables
        return tables

    def forget(self) -> None:
        """Drop all that has been read."""
        self.runner.drop(*self.tables)
        self.tables.clear()
        self.readings.clear()

    def run_split(self, step: Step) -> Relation:
        self.tables.append(table := self.runner.run(step, split=self.is_large, share=self.is_large))
        return table

    def _bind(self, parts: Sequence[tuple[Request, Part]]) -> None:
        engine, most = self.engine, self._most_rows
        refusal = LimitError(f"A test of the tree has over {most:,} answers. Lower max-literals, or raise --limit.")
        members = [request.members for request, _ in parts]
        if self.is_large:  # without statistics of its own, the planner hashes the large tables instead of the node
            copies = self.run([tree_levels.copied(own.rows) for own in members])
            members = [own._replace(rows=copy) for own, copy in zip(members, copies, strict=True)]
        made = [
            anchors.bindings(own, part.atoms, [*own.types, *part.types], engine.relations, engine.sources, most)
            for own, (_, part) in zip(members, parts, strict=True)
        ]
        tables = self.run([step.refusing_with(refusal) for step, _ in made])
        for (request, part), (_, types), table in zip(parts, made, tables, strict=True):
            self._anchors[part], self._answers[part] = Anchor(table, types), table.rows / request.individuals

    def _share_joins(self, starts: dict[Prospect, list[Anchor]]) -> None:
        """Probes that are the same up to their last join to many rows start from one table of that."""
        engine = self.engine
        alike: dict[tuple[Pattern, tuple[str, ...]], list[Prospect]] = defaultdict(list)
        for prospect, own in starts.items():
            probe, many = prospect.probe, [at for at, rows in enumerate(self._fan_outs(prospect)) if rows > 1]
            atoms = probe.atoms[: many[-1] + 1] if many else ()
            if atoms and not any(
                atom.relation == earlier.relation for atom, _ in probe.columns for earlier in atoms[:-1]
            ):
                alike[atoms, tuple(anchor.rows.code for anchor in own)].append(prospect)
        for (atoms, _), prospects in alike.items():
            if len(prospects) > 2:
                later = [atom for one in prospects for atom in one.probe.atoms[len(atoms) :]]
                read = [column for one in prospects for column in one.probe.columns]
                step, types = anchors.trunk(starts[prospects[0]], atoms, later, read, engine.relations, engine.sources)
                table = self.run_split(step)
                starts |= {prospect: [Anchor(table, types, atoms)] for prospect in prospects}

    def _fan_outs(self, prospect: Prospect) -> list[float]:
        return self.engine.fan_outs(prospect.probe.atoms, (v for part in prospect.parts for v in part.types))
