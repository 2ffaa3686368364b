"""The training examples. They stay on the server, where clauses are counted within sets of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from xdmsql.compile.relational.atomsets import Atomset
from xdmsql.compile.relational.learning import example_sets
from xdmsql.compile.relational.learning.bindings import Bindings
from xdmsql.operators.relational.bias.key_bias import root_column
from xdmsql.operators.relational.bias.modes import Mode, Types
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Relation, Sql


class ExampleSet(NamedTuple):
    number: int
    size: int


class Seed(NamedTuple):
    individual: int
    key: tuple[str, ...]


class Body(NamedTuple):
    literals: Atomset
    types: Types


class Scored(NamedTuple):
    body: Body
    positives: int  # of those that are not yet covered
    negatives: int
    is_idle: bool = False  # whether its last step excluded no negative


@dataclass
class Concept:
    """What one set of clauses is to define."""

    label: int  # the number of a class
    positives: ExampleSet
    negatives: ExampleSet
    uncovered: ExampleSet
    min_cover: int
    seed: int = -1  # the last of the latest search
    tried_up_to: int = -1  # the last seed that gave no clause
    failures: int = 0  # since the last clause


class Training:
    def __init__(
        self,
        runner: Runner,
        engine: CoverageEngine,
        examples: Relation,
        classes: int,
        as_counted: Callable[[Atomset], Atomset],
    ) -> None:
        """Make a set of each `class`, a number, of the `examples`. `as_counted` adds what object identity asks for."""
        self.runner = runner
        self.engine = engine
        self.as_counted = as_counted
        self.past_recall: set[str] = set()  # the relations of which a bottom clause has left out rows
        self.past_matches: set[str] = set()  # those at which a body matched one in more ways than were followed
        self._sets = runner.run(example_sets.class_sets(examples, classes, engine.people.rows))
        sizes = runner.fetch(example_sets.sizes(self._sets))
        self.classes = [ExampleSet(number, size) for number, (size,) in enumerate(sizes)]
        self._numbers = count(classes)

    @property
    def bindings(self) -> Bindings:
        return Bindings(self.engine.key, self.engine.relations, self.engine.sources)

    def kinds(self, modes: Sequence[Mode]) -> dict[str, str]:
        """Map each type to the table of its objects, or else to itself. A bias from keys has a type for each path."""
        relations, kinds = self.engine.relations, dict[str, str]()
        for mode in modes:
            for column, (_, kind) in mode.variables.items():
                table, root = root_column(relations, mode.relation, column)
                kinds.setdefault(kind, table if relations[table].primary_key == (root,) else kind)
        return kinds

    def united(self, sets: Sequence[ExampleSet], without: Sequence[Atomset] = ()) -> ExampleSet:
        """Make the set of those members of some sets that none of the bodies covers."""
        number = next(self._numbers)
        covered = self.engine.bitmaps(list(map(self.as_counted, without))) if without else None
        step = example_sets.new_set(self._sets, number, [one.number for one in sets], covered)
        return ExampleSet(number, self.runner.fetch(step)[0][0])

    def count(self, bodies: Sequence[Atomset], sets: Sequence[ExampleSet]) -> list[tuple[int, ...]]:
        """Count, for each body, the members of each set that it covers."""
        outputs = example_sets.counts_in(self._sets, [one.number for one in sets])
        return self.engine.measure(list(map(self.as_counted, bodies)), outputs)

    def count_in_turn(self, bodies: Sequence[Atomset]) -> list[tuple[int, ...]]:
        """Count, for each body, the examples of each class that it is the first to cover."""
        return self.engine.measure(bodies, example_sets.counts_in_turn(self._sets, range(len(self.classes))))

    def score(self, bodies: Sequence[Body], concept: Concept) -> list[Scored]:
        counts = self.count([body.literals for body in bodies], [concept.uncovered, concept.negatives])
        return [Scored(body, found[0], found[1]) for body, found in zip(bodies, counts, strict=True)]

    def seeds(self, concept: Concept, most: int) -> list[Seed]:
        """Fetch the first positives that are neither covered nor tried."""
        people, key_size = self.engine.people, len(self.engine.key.columns)
        step = example_sets.first_members(
            self._sets, concept.uncovered.number, concept.tried_up_to, most, people, key_size
        )
        return [Seed(individual, tuple(key)) for individual, *key in self.runner.fetch(step)]

    def examples(self, concept: Concept) -> Sql:
        """Write the query for the uncovered positives and the negatives, as `bindings` takes them."""
        return example_sets.examples_in(
            self._sets, concept.uncovered.number, concept.negatives.number, self.engine.people
        )
