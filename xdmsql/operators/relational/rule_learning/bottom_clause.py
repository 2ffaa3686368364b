"""The bottom clause of an example: all that the modes can say of it, up to a depth of variables."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, product
from typing import Any

from xdmsql.compile.relational.atomsets import Atom, Pattern, Test, bound_variables, independent_parts
from xdmsql.compile.relational.learning import saturation
from xdmsql.compile.relational.relations import typed_value
from xdmsql.errors import InputError
from xdmsql.operators.relational.bias.modes import Mode
from xdmsql.operators.relational.logic.refinement import Bias
from xdmsql.operators.relational.logic.subsumption import implies
from xdmsql.operators.relational.rule_learning.training_examples import Seed, Training
from xdmsql.schema.layout import EXAMPLE

MAX_MATCHES = 200  # of a body in the bottom clause, that are followed

Fact = Mapping[str, Any]  # by column: the text that a variable stands for, or a constant of the column's type
Match = Mapping[int, str]
_Form = tuple[str, tuple[str, ...], tuple[str, ...]]  # a relation, the columns used, and those with variables


class BottomClause:
    """A bottom clause, as ground facts. A body subsumes it where its variables can be matched to their values."""

    def __init__(self, training: Training, bias: Bias, seed: Seed, depth: int, recall: int) -> None:
        self._training = training
        self._individual = dict(enumerate(seed.key))
        self._facts: dict[_Form, dict[tuple[Any, ...], Fact]] = defaultdict(dict)
        self._indexes: dict[tuple[_Form, tuple[str, ...]], dict[tuple[str, ...], list[Fact]]] = {}
        self._matches: dict[Pattern, list[Match]] = {}
        self._choices: dict[tuple[object, ...], list[dict[str, Test]]] = {}
        self._body: Pattern = ()
        self._parts: list[tuple[list[Atom], set[int]]] = []  # of that body, with their own variables
        known: dict[str, set[str]] = defaultdict(set)
        for kind, value in zip(bias.key_types, seed.key, strict=True):
            known[kind].add(value)
        newest, layer, kinds = dict(known), 1, training.kinds(bias.modes)
        while newest:
            met = {kinds.get(kind) for kind, values in known.items() if values}
            found = self._saturate(bias.modes, known, newest, recall)
            # Past the depth, only paths to new kinds of object go on, and those end.
            newest = {kind: new for kind, new in found.items() if new and (layer <= depth or kinds[kind] not in met)}
            for kind, new in newest.items():
                known[kind] = known[kind] | new
            layer += 1

    def _saturate(
        self, modes: Sequence[Mode], known: Mapping[str, set[str]], newest: Mapping[str, set[str]], recall: int
    ) -> dict[str, set[str]]:
        """Add the facts that touch the newest values, and give the values that they bring."""
        training, queries = self._training, {}
        for number, mode in enumerate(modes):
            types = {column: kind for column, (_, kind) in mode.variables.items()}
            inputs = [column for column, (sign, _) in mode.variables.items() if sign == "+"]
            if any(kind in newest for kind in types.values()) and all(known[types[column]] for column in inputs):
                old, new = ({c: sorted(own.get(kind, ())) for c, kind in types.items()} for own in (known, newest))
                new |= {EXAMPLE: []} if EXAMPLE in new and len(new) > 1 else {}  # it links all facts of an object
                source = training.engine.sources[mode.relation]
                queries[number] = saturation.facts_about(source, mode.columns, old, new, inputs, recall + 1)
        found: dict[str, set[str]] = defaultdict(set)
        taken = Counter[int]()
        for number, texts in (row for step in saturation.saturation(queries) for row in training.runner.fetch(step)):
            mode, types = modes[number], training.engine.relations[modes[number].relation].types
            taken[number] += 1
            if taken[number] > recall:
                training.past_recall.add(mode.relation)
                continue
            with suppress(InputError):  # such as NaN, for which no constant can be written
                pairs = zip(mode.columns, texts, strict=True)
                fact = {c: text if c in mode.variables else typed_value(text, types[c], c) for c, text in pairs}
                form = mode.relation, mode.columns, tuple(c for c in mode.columns if c in mode.variables)
                self._facts[form][tuple(texts)] = fact
                for column, (_, kind) in mode.variables.items():
                    found[kind] |= {fact[column]} - known[kind]
        return found

    def choices(self, body: Pattern, mode: Mode, linking: Mapping[str, int]) -> list[dict[str, Test]]:
        """List the constants with which the body and one more atom still subsume the bottom clause."""
        if body is not self._body:  # its refinements are asked for one after another
            parts = independent_parts(body, self._individual)
            self._body, self._parts = body, [(part, bound_variables(part) - self._individual.keys()) for part in parts]
        context = tuple([atom for part, own in self._parts if not own.isdisjoint(linking.values()) for atom in part])
        if (asked := (context, id(mode), *linking.values())) not in self._choices:
            form = mode.relation, mode.columns, tuple(column for column in mode.columns if column in linking)
            facts = (fact for match in self._matched(context) for fact in self._agreeing(form, linking, match))
            values = dict.fromkeys(tuple(fact[column] for column in mode.operators) for fact in facts)
            tests = dict.fromkeys(
                chosen
                for row in values
                for chosen in product(*(_tests(mode, *pair) for pair in zip(mode.operators, row, strict=True)))
            )
            self._choices[asked] = [dict(zip(mode.operators, chosen, strict=True)) for chosen in tests]
        return self._choices[asked]

    def _matched(self, atoms: Pattern) -> list[Match]:
        if not atoms:
            return [self._individual]
        if atoms not in self._matches:
            matches = self._extended(self._matched(atoms[:-1]), atoms[-1])
            self._matches[atoms] = list(islice(matches, MAX_MATCHES))
            if next(matches, None):
                self._training.past_matches.add(atoms[-1].relation)
        return self._matches[atoms]

    def _extended(self, matches: Sequence[Match], atom: Atom) -> Iterator[Match]:
        linking = {column: term for column, term in atom.arguments if isinstance(term, int)}
        tests = [(column, term) for column, term in atom.arguments if isinstance(term, Test)]
        form = atom.relation, tuple(column for column, _ in atom.arguments), tuple(linking)
        for match in matches:
            for fact in self._agreeing(form, linking, match):
                if all(_passes(fact[column], test) for column, test in tests):
                    yield {**match, **{variable: fact[column] for column, variable in linking.items()}}

    def _agreeing(self, form: _Form, linking: Mapping[str, int], match: Match) -> list[Fact]:
        bound = tuple(column for column, variable in linking.items() if variable in match)
        if (index := self._indexes.get((form, bound))) is None:
            index = self._indexes[form, bound] = {}
            for _, fact in sorted(self._facts[form].items()):
                index.setdefault(tuple(fact[column] for column in bound), []).append(fact)
        return index.get(tuple([match[linking[column]] for column in bound]), [])


def _passes(value: Any, test: Test) -> bool:
    return bool(value != test.value) if test.operator == "<>" else implies(Test("=", value), test)


def _tests(mode: Mode, column: str, value: Any) -> list[Test]:
    """List a mode's tests that a value passes. A threshold that the mode leaves open is the value itself."""
    operator = mode.operators[column]
    if column in mode.given or operator in ("=", "<>"):
        return [test for test in mode.tests[column] if _passes(value, test)]
    return [Test(f"{operator[0]}=", value)]
