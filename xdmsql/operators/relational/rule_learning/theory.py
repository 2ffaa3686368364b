"""The clauses learned so far. Where they may be recursive, what they derive is a relation that later ones can use.

So a recursive literal sees only what was learned, and never a label.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

from xdmsql.compile.relational import background
from xdmsql.compile.relational.atomsets import Atom, Atomset, atoms_in, bound_variables
from xdmsql.compile.relational.background import Allowance, Rule, Stratum
from xdmsql.compile.relational.relations import RelationSchema
from xdmsql.errors import LimitError
from xdmsql.operators.relational.bias.key_bias import root_column
from xdmsql.operators.relational.bias.modes import Mode
from xdmsql.operators.relational.logic.refinement import Bias
from xdmsql.operators.relational.rule_learning.training_examples import Concept, Training
from xdmsql.schema.layout import EXAMPLE
from xdmsql.schema.names import unused
from xdmsql.steps import Relation


class Theory:
    def __init__(self, training: Training, bias: Bias, names: Mapping[int, str], most_facts: int | None) -> None:
        """Start without clauses. `names` has each concept's predicate. Without `most_facts` there is no recursion."""
        self.rules: list[Rule] = []
        self._training = training
        self._bias = bias
        self._names = names
        self._key = key = training.engine.key
        types = training.engine.relations[key.relation].types
        self._columns = {c if c == EXAMPLE else f"arg{at}": types[c] for at, c in enumerate(key.columns, 1)}
        self._signatures = self._argument_types()
        self._most_facts = most_facts if self._signatures else None
        self._facts: Relation | None = None

    @property
    def predicates(self) -> list[str]:
        """The learned predicates that a new clause may use."""
        defined = {rule.predicate for rule in self.rules} if self._most_facts else ()
        return [name for name in self._names.values() if name in defined]

    @property
    def bias(self) -> Bias:
        modes = (self._mode(name, types) for name in self.predicates for types in self._signatures)
        return replace(self._bias, modes=[*self._bias.modes, *modes])

    @property
    def definitions(self) -> list[Rule]:
        """The rules, if any uses another, with the key's atom where a body leaves an argument open."""
        return [self._safe(rule) for rule in self.rules] if self._is_recursive(self.rules) else []

    def bodies(self, concept: Concept) -> list[Atomset]:
        return [rule.body for rule in self.rules if rule.predicate == self._names[concept.label]]

    def add(self, concept: Concept, body: Atomset, concepts: Sequence[Concept]) -> None:
        """Add a clause. If it makes the others cover more negatives, those are set apart as a layer of their own."""
        before, head = self.rules, tuple(range(len(self._columns)))
        new = Rule(self._names[concept.label], head, body, None)
        self.rules = [*before, new]
        if self._is_recursive(self.rules):
            spared = self._left(concepts, positive=False)
            self._derive()
            if self._left(concepts, positive=False) == spared:
                return
            taken = {*self._training.engine.relations, *self._names.values()}
            layer = {name: unused(f"{name}_layer", taken) for name in self._names.values() if _defines(before, name)}
            bridges = [Rule(name, head, (self._atom(inner),), None) for name, inner in layer.items()]
            frozen = [_renamed(rule, layer) for rule in before]
            self.rules = [*frozen, *bridges, replace(_renamed(new, layer), predicate=new.predicate)]
        self._derive()

    def reduce(self, concepts: Sequence[Concept]) -> None:
        """Drop each clause without which as many positives are covered. The longest are tried first."""
        uncovered = self._left(concepts, positive=True)
        for rule in sorted(self.rules, key=lambda rule: -len(rule.body)):
            before, self.rules = self.rules, [other for other in self.rules if other is not rule]
            if _is_grounded(self.rules, {rule.predicate for rule in before}):
                if self._is_recursive(self.rules):
                    self._derive()
                if self._left(concepts, positive=True) == uncovered:
                    continue
            self.rules = before
        if self._is_recursive(self.rules):
            self._derive()

    def _left(self, concepts: Sequence[Concept], *, positive: bool) -> list[int]:
        """Count the positives or negatives of each concept that are not covered."""
        sets = (concept.positives if positive else concept.negatives for concept in concepts)
        return [self._training.united([one], self.bodies(c)).size for one, c in zip(sets, concepts, strict=True)]

    def _derive(self) -> None:
        if not self._most_facts:
            return
        training, engine = self._training, self._training.engine
        names = tuple(dict.fromkeys(rule.predicate for rule in self.rules))
        schemas = [RelationSchema(name, dict(self._columns), full=set(self._columns)) for name in names]
        relations = {**engine.relations, **{schema.name: schema for schema in schemas}}
        stratum = Stratum(names, tuple(map(self._safe, self.rules)))
        step = background.derived_facts(stratum, relations, engine.sources, Allowance(self._most_facts, 0))
        refusal = LimitError(
            f'The learned clauses derive over {self._most_facts:,} facts. Set recursion="NO", or raise --limit.'
        )
        stale, self._facts = self._facts, training.runner.run(step.refusing_with(refusal))
        engine.redefine(schemas, background.stratum_sources(stratum, relations, self._facts.code))
        training.runner.drop(*filter(None, [stale]))

    def _safe(self, rule: Rule) -> Rule:
        body = self._training.as_counted(rule.body)
        return replace(rule, body=body if bound_variables(body) >= set(rule.head) else (self._key.atom, *body))

    @staticmethod
    def _is_recursive(rules: Sequence[Rule]) -> bool:
        return any(_defines(rules, atom.relation) for rule in rules for atom in atoms_in(rule.body))

    def _atom(self, predicate: str) -> Atom:
        return Atom(predicate, tuple((column, at) for at, column in enumerate(self._columns)))

    def _argument_types(self) -> list[tuple[str, ...]]:
        """List the types that the arguments of a learned predicate can have. A bias from keys has one a path."""
        relations, modes = self._training.engine.relations, self._bias.modes
        given = [
            (kind, root_column(relations, mode.relation, column))
            for mode in modes
            for column, (sign, kind) in mode.variables.items()
            if "-" in sign
        ]
        options = [
            dict.fromkeys(
                [own, *(kind for kind, root in given if root == root_column(relations, self._key.relation, c))]
            )
            for own, c in zip(self._bias.key_types, self._key.columns, strict=True)
        ]
        others = {kind for kind, _ in given}
        return [types for types in product(*options) if not others.isdisjoint(types)]

    def _mode(self, predicate: str, types: Sequence[str]) -> Mode:
        is_link = len(self._columns.keys() - {EXAMPLE}) > 1
        signs = ("+-" if is_link and column != EXAMPLE else "+" for column in self._columns)
        uses = dict(zip(self._columns, zip(signs, types, strict=True), strict=True))
        return Mode(predicate, None, predicate, tuple(self._columns), uses, {}, {}, (), choices=({},))


def _defines(rules: Sequence[Rule], predicate: str) -> bool:
    return any(rule.predicate == predicate for rule in rules)


def _renamed(rule: Rule, names: Mapping[str, str]) -> Rule:
    body = (
        one._replace(relation=names.get(one.relation, one.relation)) if isinstance(one, Atom) else one
        for one in rule.body
    )
    return replace(rule, predicate=names.get(rule.predicate, rule.predicate), body=tuple(body))


def _is_grounded(rules: Sequence[Rule], predicates: set[str]) -> bool:
    """Tell whether each rule's use of the predicates leads back to rules that use none."""
    waiting, open_ = list(rules), set(predicates)
    while ready := [rule for rule in waiting if open_.isdisjoint(atom.relation for atom in atoms_in(rule.body))]:
        open_ -= {rule.predicate for rule in ready}
        waiting = [rule for rule in waiting if rule not in ready]
    return not waiting
