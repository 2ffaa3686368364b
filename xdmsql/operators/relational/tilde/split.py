"""TILDE's split: the tests at each node of a level are counted, and the individuals follow the chosen ones down.

`lookahead` lists the tests that a node may make, and the grower chooses the one that gains most by its criterion.
A level takes a few statements, however many nodes and tests it has.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

from xdmsql.compile.relational.atomsets import Atom, Pattern, Test, substituted
from xdmsql.compile.relational.learning import tree_levels
from xdmsql.compile.relational.learning.aggregates import Aggregate
from xdmsql.compile.relational.learning.anchors import Anchor
from xdmsql.compile.relational.learning.probe_joins import POSITION_CODE, PROBE_SERIES, Readings
from xdmsql.compile.relational.relations import merged_rows
from xdmsql.mining.trees.decision_tree import Target
from xdmsql.mining.trees.grower import LEAST_REMAINDER, Candidates
from xdmsql.mining.trees.pruning import Bud
from xdmsql.mining.trees.tree_settings import Settings
from xdmsql.operators.relational.logic.subsumption import implies
from xdmsql.operators.relational.tilde.candidate_tests import Offer, Split, candidates, threshold
from xdmsql.operators.relational.tilde.level_histograms import from_rows, summed
from xdmsql.operators.relational.tilde.lookahead import FIRST_NEW, LOWER, PRESENCE, Lookahead, Part, Prospect
from xdmsql.operators.relational.tilde.probe_passes import Prober, Request
from xdmsql.steps import Relation


@dataclass
class _Node:
    number: int
    parts: tuple[Part, ...] = ()
    prospects: Sequence[Prospect] = ()
    is_probed: bool = False  # whether the prospects include those of the last part
    squares: float = 0.0  # of the node that was counted, where its histogram is what subtractions left of that


class LogicalSplitter:
    """Offers the tree grower the first-order tests of each level.

    A probe is read once, at the node whose test makes it possible, and serves all the nodes below.
    """

    def __init__(
        self, prober: Prober, lookahead: Lookahead, members: Relation, target: Target, settings: Settings
    ) -> None:
        self._prober, self._runner, self._engine, self._readings = prober, prober.runner, prober.engine, prober.readings
        self._lookahead, self._members, self._target, self._settings = lookahead, members, target, settings
        key = prober.engine.key
        self._key = {n: prober.engine.relations[key.relation].types[column] for n, column in enumerate(key.columns)}
        self._level: Sequence[Bud[Split]] = ()
        self._nodes: dict[Bud[Split], _Node] = {}
        self._histogram = from_rows([], len(target.classes))
        self._node_numbers = count(1)

    def __call__(self, level: Sequence[Bud[Split]], /) -> Iterator[Candidates[Split]]:
        self._level = level
        nodes = [self._nodes.setdefault(bud, _Node(0)) for bud in level]
        known = set(self._readings.values())
        fresh = [(node, bud) for node, bud in zip(nodes, level, strict=True) if not node.is_probed]
        self._probe(fresh)
        numbers, offers = [node.number for node in nodes], list(map(self._offers, nodes))
        tables = dict.fromkeys(self._readings[prospect] for own in offers for prospect, _, _ in own)
        old, new = [table for table in tables if table in known], [table for table in tables if table not in known]
        self._count(level, old, new, [node.number for node, _ in fresh])
        if tables and len(self._histogram.keys):
            yield candidates(self._histogram, level, numbers, offers, self._target, self._settings)
        self._route()

    def _route(self) -> None:
        """Send the members of the last level's split nodes down, and give those splits their questions."""
        forks, self._level = [bud for bud in self._level if bud.children], ()
        if not forks:
            return
        routes = []
        for bud in forks:
            yes, no = next(self._node_numbers), next(self._node_numbers)
            sides = (no, yes) if bud.test.side == LOWER else (yes, no)
            routes.append(tree_levels.Route(self._nodes[bud].number, bud.test.series, bud.test.code, *sides, no))
        tables = list(dict.fromkeys(self._readings[bud.test.prospect] for bud in forks))
        self._members = self._prober.run(tree_levels.routed(self._members, routes, tables, len(self._key)))
        classes = len(self._target.classes)
        extremes = {node: rest for node, *rest in self._runner.fetch(tree_levels.extremes(self._members, classes))}
        for bud, route in zip(forks, routes, strict=True):
            node, gap = self._nodes[bud], (extremes[route.lower_node][1], extremes[route.upper_node][0])
            yes_node = replace(node, number=route.other_node - 1)
            if part := self._settle(bud.test, node, gap):
                merged = set(bud.test.prospect.parts)
                yes_node.parts = (*(one for one in node.parts if one not in merged), part)
                yes_node.prospects = [one for one in node.prospects if merged.isdisjoint(one.parts)]
                yes_node.is_probed = False
            self._nodes |= zip(bud.children, (yes_node, replace(node, number=route.other_node)), strict=True)
            for child in () if classes else bud.children:  # a subtraction may have lost their digits
                child.statistics = tuple(extremes[self._nodes[child].number][2:])

    def _settle(self, split: Split, node: _Node, gap: tuple[float, float]) -> Part | None:
        """Write the split's question, and give the part that later tests can build on, if there is one."""
        relations, option, parts = self._engine.relations, split.option, split.prospect.parts
        measure = split.prospect.probe.measures[split.code // POSITION_CODE]
        first = max([len(self._key) - 1, *(variable for part in node.parts for variable in part.types)]) + 1
        operator = "<" if split.side == LOWER else ">="
        more = split.prospect.probe.tests(split.series % PROBE_SERIES)

        def renumbered(variable: int) -> int:
            return variable if variable < FIRST_NEW else variable - FIRST_NEW + first

        def with_terms(*last: tuple[str, int | Test]) -> Pattern:
            atoms = list(bare := tuple(dict.fromkeys(option.atoms)))
            for atom, terms in (*more, (measure.atom or atoms[-1], last)):
                at = bare.index(atom)
                atoms[at] = Atom(atom.relation, (*atoms[at].arguments, *terms))
            own = (substituted(atom, renumbered) for atom in atoms)
            rows = merged_rows([*(atom for part in parts for atom in part.atoms), *own], relations)
            return tuple(map(_without_weaker_tests, rows))

        kind = relations[measure.atom.relation].types[measure.column] if measure.atom else "bigint"
        if option.is_aggregate:
            variable = FIRST_NEW + len(option.types)
            literals = with_terms((measure.column, variable)) if measure.atom else with_terms()
            is_exact = measure.function == "mean" or (
                measure.function == "sum" and kind in ("real", "double precision")
            )
            subject = renumbered(variable) if measure.atom else None
            test = Test(operator, threshold(*gap, "numeric" if is_exact else kind, measure.origin))
            split.question = Aggregate(measure.function, subject, literals, test)
            return None
        if split.side == PRESENCE:
            atoms = with_terms()
        else:
            atoms = with_terms((measure.column, Test(operator, threshold(*gap, kind, measure.origin))))
        split.question = atoms
        types = {v: kind for part in parts for v, kind in part.types.items()}
        types |= {renumbered(variable): kind for variable, kind in option.types.items()}
        return Part(atoms, types, (*(move for part in parts for move in part.moves), *option.moves))

    def _probe(self, nodes: Sequence[tuple[_Node, Bud[Split]]]) -> None:
        """Read what the nodes' new parts make possible."""
        requests = []
        for node, bud in nodes:
            part = node.parts[-1] if node.parts else None
            members = Anchor(tree_levels.at_node(self._members, node.number), self._key)
            prospects = self._lookahead.prospects(node.parts) if not part or part.types else []
            requests.append(Request(members, int(self._target.count(bud.statistics)), part, prospects))
        if nodes and not nodes[0][1].parent:
            self._prober.read_root(*requests)
        else:
            self._prober.read(requests)
        for (node, _), request in zip(nodes, requests, strict=True):
            node.prospects = [*filter(self._readings.__contains__, request.prospects), *node.prospects]
            node.is_probed = True

    def _offers(self, node: _Node) -> list[Offer]:
        """Rank the tests of a node for ties: one that leaves variables to build on wins, and then the shortest."""
        offers = [
            ((option.is_aggregate, len(option.moves), side), (prospect, position, side))
            for prospect in node.prospects
            for (position, side), option in prospect.options.items()
            if self._lookahead.allows(option, node.parts)
        ]
        return [offer for _, offer in sorted(offers, key=lambda pair: pair[0])]

    def _count(self, level: Sequence[Bud[Split]], old: list[Readings], new: list[Readings], fresh: list[int]) -> None:
        """Make the level's histogram.

        In the old tables only the smaller of two siblings is counted. The larger has the rest of their parent.
        """
        classes, numbers = len(self._target.classes), [self._nodes[bud].number for bud in level]
        recounted, from_parent, from_sibling = [], {}, {}
        for parent in dict.fromkeys(bud.parent for bud in level if bud.parent):
            by_size = sorted(parent.children, key=lambda bud: self._target.count(bud.statistics))
            small, large = (self._nodes[bud].number for bud in by_size)
            recounted.append(small)
            squares = 0.0 if classes else self._nodes[parent].squares or parent.statistics[2]
            is_precise = classes or by_size[1].statistics[2] > squares * LEAST_REMAINDER
            self._nodes[by_size[0]].squares, self._nodes[by_size[1]].squares = 0.0, squares if is_precise else 0.0
            if is_precise:
                from_parent[self._nodes[parent].number] = from_sibling[small] = large
            elif large in numbers:
                recounted.append(large)
        shares = self._runner.parts_for(self._prober.work)
        steps, are_old = [], []
        for nodes, tables in ((recounted, old), (fresh, new)):
            for share in _dealt(tables, shares):
                steps.append(tree_levels.histogram(self._members, nodes, share, classes))
                are_old.append(tables is old)
        steps = [step.with_work(self._prober.work / len(steps)) for step in steps]
        counted = [from_rows(rows, classes) for rows in self._runner.fetch_all(steps)]
        siblings = (one.of_nodes(from_sibling, -1) for one, is_old in zip(counted, are_old, strict=True) if is_old)
        whole = summed([*counted, *siblings, self._histogram.of_nodes(from_parent)], classes)
        self._histogram = whole.of_nodes({number: number for number in numbers})


def _dealt(tables: Sequence[Readings], shares: int) -> list[list[Readings]]:
    """Deal tables into shares of about equal work, so that the connections finish together."""
    hands: list[list[Readings]] = [[] for _ in range(min(shares, len(tables)))]
    for one in sorted(tables, key=lambda one: -one.cells):
        min(hands, key=lambda hand: (sum(held.cells for held in hand), len(hand))).append(one)
    return hands


def _without_weaker_tests(atom: Atom) -> Atom:
    def is_weaker(column: str, term: int | Test) -> bool:
        others = (other for name, other in atom.arguments if name == column and other != term)
        return isinstance(term, Test) and any(implies(other, term) for other in others)

    return Atom(atom.relation, tuple(pair for pair in atom.arguments if not is_weaker(*pair)))
