"""Reading the probes of a first-order tree, in as few passes over the data as their joins allow."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import count, groupby
from math import prod
from typing import NamedTuple

from xdmsql.compile import storing
from xdmsql.compile.relational.atomsets import Pattern, variables
from xdmsql.compile.relational.learning import anchors, probe_joins, tree_levels
from xdmsql.compile.relational.learning.anchors import Anchor
from xdmsql.errors import LimitError, listed
from xdmsql.operators.relational.column_profile import LARGE_ROWS
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.operators.relational.learning.join_estimates import JoinEstimate, estimate_join, most_optional_rows
from xdmsql.operators.relational.tilde.lookahead import Part, Prospect
from xdmsql.postgres.runner import Runner
from xdmsql.schema.layout import EXAMPLE
from xdmsql.steps import Relation, Sql, Step

_PROBES_A_STATEMENT = 64
_ROOT_SHARES = 4  # times the rows through shared rows that all other nodes together may join


class Request(NamedTuple):
    """The prospects that a node has gained, which are to be read for its members."""

    members: Anchor
    individuals: int
    part: Part | None  # the one that its test has made
    prospects: Sequence[Prospect]


class _Gateway(NamedTuple):
    atoms: Pattern
    shared: tuple[int, ...]  # the variables that the rest of the probe goes on from


def _way(prospect: Prospect) -> list[str]:
    return [relation for relation, _ in groupby(atom.relation for atom in prospect.probe.atoms)]


class Prober:
    """Reads probes into work tables, and leaves out those whose joins would be too large."""

    def __init__(self, runner: Runner, engine: CoverageEngine, everyone: Relation | None = None) -> None:
        """The probes of a root are read for `everyone`, if those members are given, and then serve several trees."""
        self.runner, self.engine, self._everyone = runner, engine, everyone
        self.readings: dict[Prospect, probe_joins.Readings] = {}  # a prospect that was left out has none
        self._plans_each_probe = engine.rows >= LARGE_ROWS  # in a statement of its own, on analyzed tables
        self._tables: list[Relation] = []
        self._ways: dict[str, list[str]] = {}  # for each relation, the path of the smallest probe that ends there
        self._too_large: set[str] = set()  # the relations at which a join was left out
        self._detours: set[str] = set()  # the same, for those that smaller probes have read
        self._anchors: dict[Part, Anchor] = {}
        self._answers: dict[Part, float] = {}  # for each individual
        self._numbers = count()
        self._of_roots: dict[object, tuple[int, probe_joins.Readings] | None] = {}  # a probe's number and readings
        self._root_tables: list[Relation] = []
        self._sharers: dict[tuple[Sql, _Gateway], Anchor] = {}
        self._room = 0.0  # the rows that this tree may still join through shared rows

    def read_root(self, request: Request) -> None:
        """Start a tree, and add the prospects of its root to `readings`."""
        new = [one for one in request.prospects if one.probe.form not in self._of_roots]
        self._room = _ROOT_SHARES * most_optional_rows(self.engine)
        if everyone := self._everyone:
            self.read([Request(request.members._replace(rows=everyone), everyone.rows, None, new)])
        else:
            self.read([request._replace(prospects=new)])
        for one in new:
            self._of_roots[one.probe.form] = (one.probe.number, self.readings[one]) if one in self.readings else None
        for one in request.prospects:
            if known := self._of_roots[one.probe.form]:
                one.probe.number, self.readings[one] = known
        self._root_tables, self._tables = self._root_tables + self._tables, []
        self._room = most_optional_rows(self.engine)

    def read(self, requests: Sequence[Request]) -> None:
        """Add the requests' prospects to `readings`."""
        requests = [request for request in requests if request.prospects and self._may_build_on(request)]
        self._bind([(request, request.part) for request in requests if request.part])
        request_of = {prospect: request for request in requests for prospect in request.prospects}
        joins = {prospect: self._estimate(prospect) for prospect in request_of}
        rows = {
            one: request.individuals * prod(self._answers[part] for part in one.parts) * prod(joins[one].fan_outs)
            for one, request in request_of.items()
        }
        gateways = {one: found for one in rows if joins[one].is_shared and (found := self._gateway(one))}
        for one in gateways:  # the join is then as large as the shared rows, and each reading is copied
            rows[one] = request_of[one].individuals * min(prod(joins[one].fan_outs), one.probe.combinations)
            rows[one] += self.engine.profile.sizes[one.probe.atoms[len(gateways[one].atoms)].relation] * prod(
                joins[one].fan_outs[len(gateways[one].atoms) + 1 :]
            )
        admitted = {one for one in sorted(rows, key=rows.__getitem__) if self._admit(one, rows[one], joins[one])}
        starts: dict[Prospect, list[Anchor]] = {}
        for prospect in filter(admitted.__contains__, request_of):
            prospect.probe.number = next(self._numbers)
            starts[prospect] = [self._anchors[part] for part in prospect.parts] or [request_of[prospect].members]
            if prospect in gateways:
                starts[prospect] = [self._representatives(request_of[prospect].members, gateways[prospect])]
        if self._plans_each_probe:
            self._share_joins(starts, joins)
            # The largest start first, so that the connections finish together.
            batches = [[prospect] for prospect in sorted(starts, key=lambda prospect: -rows[prospect])]
        else:
            kinds = ([one for one in starts if one.probe.only_counts == kind] for kind in (False, True))
            size = _PROBES_A_STATEMENT
            batches = [alike[at : at + size] for alike in kinds for at in range(0, len(alike), size)]
        relations, sources = self.engine.relations, self.engine.sources
        steps = [
            probe_joins.readings(
                [(one.probe, starts[one]) for one in batch], request_of[batch[0]].individuals, relations, sources
            )
            for batch in batches
        ]
        for batch, table in zip(batches, self.run_all(steps, analyzed=False), strict=True):
            cells = table.rows * max(len(one.probe.measures) for one in batch)
            self.readings |= dict.fromkeys(batch, probe_joins.Readings(table, batch[0].probe.only_counts, cells))

    @property
    def work(self) -> int:
        """The work of one pass over the data, in rows handled."""
        return self.engine.rows

    def run(self, step: Step) -> Relation:
        """Make a work table that lasts until `forget`."""
        self._tables.append(table := self.runner.run(step.with_work(self.work)))
        return table

    def run_all(self, steps: Sequence[Step], *, analyzed: bool = True) -> list[Relation]:
        """Make such tables side by side, with statistics where the data is large."""
        tables = self.runner.run_all([step.with_work(self.work / len(steps)) for step in steps])
        if analyzed and self._plans_each_probe:
            for table in tables:
                self.runner.fetch(storing.analyze(table))
        self._tables += tables
        return tables

    def forget_tree(self) -> None:
        """Drop what has been read below the root."""
        self.runner.drop(*self._tables)
        self._tables.clear()
        self.readings.clear()
        self._numbers = count(max((known[0] for known in self._of_roots.values() if known), default=-1) + 1)

    def forget(self) -> None:
        """Drop all that has been read."""
        self._tables, self._root_tables, self._of_roots = self._tables + self._root_tables, [], {}
        self._sharers.clear()
        self.forget_tree()

    def note_left_out(self, note: Callable[[str], None]) -> None:
        if self._too_large:
            note(
                f"Warning: joins to {listed(sorted(self._too_large))} would pass {self.engine.most_rows:,} rows, "
                "and were left out. To try them, raise --limit."
            )
        if self._detours:
            note(
                f"Left out some tests on {listed(sorted(self._detours))}, which fan out past "
                f"{most_optional_rows(self.engine):,} rows through rows that many individuals share. Other tests "
                "there were tried. To try all, raise --limit."
            )

    def _estimate(self, prospect: Prospect) -> JoinEstimate:
        """Estimate the joins of a probe's own atoms, which go on from the answers of its parts."""
        before = tuple(atom for part in prospect.parts for atom in part.atoms)
        whole = estimate_join((*before, *prospect.probe.atoms), self.engine)
        return whole._replace(fan_outs=whole.fan_outs[len(before) :])

    def _gateway(self, prospect: Prospect) -> _Gateway | None:
        """Find the atoms by which a probe leads each individual to one row, if all else depends only on that row."""
        probe, key = prospect.probe, self.engine.key
        known, length = set(range(len(key.columns))), 0
        for atom in probe.atoms:
            given = {column for column, term in atom.arguments if term in known}
            if not given.issuperset(self.engine.relations[atom.relation].primary_key or [""]):
                break
            known, length = known.union(variables(atom)), length + 1
        shared = sorted(known.intersection(v for atom in probe.atoms[length:] for v in variables(atom)))
        is_own = any(variable < len(key.columns) and key.columns[variable] != EXAMPLE for variable in shared)
        if (
            prospect.parts
            or not (length and shared)
            or is_own
            or any(a in probe.atoms[:length] for a, _ in probe.columns)
        ):
            return None
        return _Gateway(probe.atoms[:length], tuple(shared))

    def _representatives(self, members: Anchor, gateway: _Gateway) -> Anchor:
        if (members.rows, gateway) not in self._sharers:
            step, types = anchors.sharers(members, *gateway, self.engine.relations, self.engine.sources)
            self.runner.fetch(storing.analyze(table := self.run(step)))
            self._sharers[members.rows, gateway] = anchors.representatives(table, types, len(gateway.atoms))
        return self._sharers[members.rows, gateway]

    def _admit(self, prospect: Prospect, rows: float, join: JoinEstimate) -> bool:
        """Decide whether to read a probe, after the smaller ones.

        A path through shared rows gives many individuals the same large answer, and a schema has many such paths. So
        it has a lower limit, and all of them together have one, unless it is the root's only way to its table.
        """
        last, most = prospect.probe.atoms[-1], min(most_optional_rows(self.engine), self._room)
        way = self._ways.setdefault(last.relation, _way(prospect))
        if join.is_shared and rows > most and (prospect.parts or way != _way(prospect)):
            self._detours.add(last.relation)
            return False
        if rows > self.engine.most_rows:
            self._too_large.add(last.relation)
            return False
        self._room -= rows if join.is_shared else 0
        return True

    def _may_build_on(self, request: Request) -> bool:
        """Tell whether there is room to list the answers of a node's new part, and then to probe from them."""
        if not request.part or not (join := estimate_join(request.part.atoms, self.engine)).is_shared:
            return True
        rows = request.individuals * prod(join.fan_outs)
        if 2 * rows > self._room:
            self._detours.add(request.part.atoms[-1].relation)
            return False
        self._room -= rows
        return True

    def _bind(self, parts: Sequence[tuple[Request, Part]]) -> None:
        """Store the answers of each new part, which the probes that use its variables start from."""
        engine, most = self.engine, self.engine.most_rows
        refusal = LimitError(f"A test of the tree has over {most:,} answers. Lower max-literals, or raise --limit.")
        members = [request.members for request, _ in parts]
        # Without statistics of its own, the planner hashes the large tables instead of the node.
        if self._plans_each_probe:
            copies = self.run_all([tree_levels.copied(own.rows) for own in members])
            members = [own._replace(rows=copy) for own, copy in zip(members, copies, strict=True)]
        made = [
            anchors.bindings(own, part.atoms, [*own.types, *part.types], engine.relations, engine.sources, most)
            for own, (_, part) in zip(members, parts, strict=True)
        ]
        tables = self.run_all([step.refusing_with(refusal) for step, _ in made])
        for (request, part), (_, types), table in zip(parts, made, tables, strict=True):
            self._anchors[part], self._answers[part] = Anchor(table, types), table.rows / request.individuals

    def _share_joins(self, starts: dict[Prospect, list[Anchor]], joins: Mapping[Prospect, JoinEstimate]) -> None:
        """Let probes that are the same up to their last join to many rows start from one table of that."""
        engine = self.engine
        alike: dict[tuple[Pattern, tuple[str, ...]], list[Prospect]] = defaultdict(list)
        for prospect, own in starts.items():
            probe, many = prospect.probe, [at for at, rows in enumerate(joins[prospect].fan_outs) if rows > 1]
            atoms = probe.atoms[: many[-1] + 1] if many else ()
            if (
                atoms
                and not own[0].sharers
                and not any(atom.relation == earlier.relation for atom, _ in probe.columns for earlier in atoms[:-1])
            ):
                alike[atoms, tuple(anchor.rows.code for anchor in own)].append(prospect)
        for (atoms, _), prospects in alike.items():
            if len(prospects) > 2:
                later = [atom for one in prospects for atom in one.probe.atoms[len(atoms) :]]
                read = [column for one in prospects for column in one.probe.columns]
                step, types = anchors.trunk(starts[prospects[0]], atoms, later, read, engine.relations, engine.sources)
                table = self.run(step)
                starts |= {prospect: [Anchor(table, types, atoms)] for prospect in prospects}
