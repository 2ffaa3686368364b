"""An atomset in plain words."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from xdmsql.compile.relational.atomsets import AMONG, Atom, Expression, Literal, Negation, Operation, Test, variables
from xdmsql.compile.relational.relations import Key, Relations, merged_rows, value_text
from xdmsql.operators.relational.wording.clause_text import Names, expression_text
from xdmsql.schema.layout import EXAMPLE, ForeignKey
from xdmsql.schema.nouns import PREPOSITIONS, as_verb, role_of, row_noun, spaced, with_article

BOOLEANS = ("true", "false")

_WORDS = {"=": "is", "<>": "is not", "<": "is below", "<=": "is at most", ">": "is above", ">=": "is at least"}
_WORDS[AMONG] = "is one of"
_TIME_WORDS = _WORDS | {"<": "is before", "<=": "is on or before", ">": "is after", ">=": "is on or after"}
_WHOSE, _THAT, _WITH = "whose", "that", "with"


class _Phrase(NamedTuple):
    """A phrase says something of a thing. It may end in another thing, of which more is said."""

    opening: str
    text: str
    inner: Sequence["_Phrase"] = ()


class Reading:
    """Words an atomset by following its joins outward from the individual.

    A variable is named only if it closes a cycle or is compared.
    """

    def __init__(self, relations: Relations, key: Key, individual: str, name: Names) -> None:
        self._individual = individual
        self._name = name
        self._relations = relations
        self._key = key
        self._seen: set[int] = set()
        self._named: set[int] = set()
        self._first_named: set[int] = set()
        self._things: list[tuple[str, Atom]] = []

    def text(self, atomset: Sequence[Literal]) -> str:
        literals = merged_rows([self._key.atom, *atomset], self._relations)
        self._named = {v for literal in literals if isinstance(literal, Operation) for v in variables(literal)}
        text = self._conjunction(list(literals))
        if self._named <= self._first_named:
            return text
        self._seen, self._things = set(), []  # again, now that the names are known where they first stand
        return self._conjunction(literals)

    def addition(self, head: Sequence[Atom]) -> str | None:
        """Word what more atoms say of one thing in the text, if they are about one that its noun picks out."""
        key = set(range(len(self._key.columns)))
        shared = {variable for atom in head for variable in variables(atom)} & self._seen
        things = [thing for thing in self._things if shared <= key.union(variables(thing[1]))]
        if not things or self._named:
            return None
        identities = [self._identity(atom) for _, atom in things]
        misfits = [(len((own ^ shared) - key), len(own)) for own in identities]
        noun, atom = things[0 if shared <= key else misfits.index(min(misfits))]
        is_individual = atom is self._things[0][1]
        if not is_individual and sum(noun == other for other, _ in self._things) > 1:
            return None
        row = Atom(atom.relation, tuple(pair for pair in atom.arguments if pair[1] in shared or pair[1] in key))
        row, *waiting = merged_rows([row, *head], self._relations)
        self._seen = shared | key
        phrases = self._phrases(noun, row, waiting, self._seen.copy(), shared if is_individual else shared - key)
        if waiting or self._named or len(phrases) != 1:
            return None
        ((opening, text, inner),) = phrases
        verb = {_WHOSE: "'s", _THAT: "", _WITH: " also has"}[opening]
        return _described(f"{'the' if is_individual else 'that'} {noun}{verb} {text}", inner)

    def _identity(self, atom: Atom) -> set[int]:
        key = self._relations[atom.relation].primary_key
        return {term for column, term in atom.arguments if isinstance(term, int) and (column in key or not key)}

    def _conjunction(self, waiting: list[Literal]) -> str:
        parts = []
        while atom := next((literal for literal in waiting if isinstance(literal, Atom)), None):
            waiting.remove(atom)
            noun = row_noun(atom.relation if self._things else self._individual)
            parts.append(_described(with_article(noun), self._phrases(noun, atom, waiting, ())))
        return ", and ".join([*parts, *self._rest(waiting)])

    def _rest(self, literals: Sequence[Literal]) -> Iterator[str]:
        for literal in literals:
            if isinstance(literal, Operation):
                left, right = map(self._expression, literal.operands)
                yield f"{left} {_WORDS[literal.operator]} {right}"
            elif isinstance(literal, Negation):
                yield f"it is not so that there is {self._conjunction(list(literal.literals))}"

    def _phrases(
        self, noun: str, atom: Atom, waiting: list[Literal], via: Collection[object], handed: Collection[int] = ()
    ) -> list[_Phrase]:
        """Word what an atom, and all that joins it, says of a thing.

        `via` are the variables whose place is clear from the join. What else joins those `handed` belongs here.
        """
        self._things.append((noun, atom))
        relation, new, joins = self._relations[atom.relation], set(handed), set(via)
        phrases: list[_Phrase] = []
        for (earlier, bound), (column, term) in pairwise((("", 0), *atom.arguments)):
            if isinstance(term, Test) and column == earlier and isinstance(bound, Test) and bound.operator == ">=":
                phrases[-1] = _Phrase(_WHOSE, f"{phrases[-1].text} and{compared('', term).removeprefix(' is')}")
            elif isinstance(term, Test):
                phrases.append(_tested(spaced(column), term))
            elif term not in self._seen:
                self._seen.add(term)
                new.add(term)
                if term in self._named:
                    self._first_named.add(term)
                    phrases.append(_Phrase(_WHOSE, f"{spaced(column)} is {self._name(term)}"))
            elif term in joins:
                joins.remove(term)
            elif column != EXAMPLE:
                self._named.add(term)
                phrases.append(_Phrase(_WHOSE, f"{spaced(column)} is {self._name(term)}"))
        if new:
            terms = dict(atom.arguments)
            for key in relation.foreign_keys:
                values = [terms.get(column) for column in key.columns]
                own = {value for value in values if isinstance(value, int)}
                if (new & own).difference(handed) and len(own) == len(values) and self._leads_on(atom, key):
                    phrases += self._referred(atom, key, waiting, new & own)
                    new -= own
            phrases += self._held(atom, new, waiting) if new and waiting else ()
        if len(phrases) < 2:
            return phrases
        return sorted(phrases, key=lambda phrase: (bool(phrase.inner), phrase.opening == _WITH))

    def _leads_on(self, atom: Atom, key: ForeignKey) -> bool:
        is_individual = atom is self._things[0][1] and set(key.columns) <= set(self._key.columns)
        return key.table in self._relations and not is_individual

    def _referred(self, atom: Atom, key: ForeignKey, waiting: list[Literal], new: set[int]) -> list[_Phrase]:
        """Word the one row that a foreign key leads to, whether or not the atomset has an atom for it."""
        is_certain = self._relations[atom.relation].full.issuperset(key.columns)
        if is_certain and all(new.isdisjoint(variables(literal)) for literal in waiting):
            return []
        terms = dict(atom.arguments)
        row = Atom(key.table, tuple([(r, terms[c]) for c, r in zip(key.columns, key.references, strict=True)]))
        if written := next((other for other in waiting if _says_more(other, row)), None):
            waiting.remove(written)
            assert isinstance(written, Atom)
            row = written
        role, noun = role_of(key), row_noun(key.table)
        is_verb = role.endswith(PREPOSITIONS)
        inner = self._phrases(noun if is_verb else role, row, waiting, variables(atom), new)
        if not inner and not written and is_certain:
            return []
        if is_verb:
            return [_Phrase(_THAT, f"{as_verb(role)} {with_article(noun)}", inner)]
        if len(inner) == 1 and inner[0].opening == _WHOSE:
            return [_Phrase(_WHOSE, f"{role}'s {inner[0].text}", inner[0].inner)]
        if len(inner) == 1:
            verb = "has " if inner[0].opening == _WITH else ""
            return [_Phrase(_WHOSE, f"{role} {verb}{inner[0].text}", inner[0].inner)]
        return [_Phrase(_WITH, with_article(role), inner)]

    def _held(self, holder: Atom, new: set[int], waiting: list[Literal]) -> Iterator[_Phrase]:
        """Word what joins the variables that an atom brings in. A negation must join nothing that comes later."""
        joining = [literal for literal in waiting if not new.isdisjoint(variables(_first(literal)))]
        if len(joining) > 1:  # a row comes before those that refer to it
            names = {literal.relation for literal in joining if isinstance(literal, Atom)}
            joining.sort(key=lambda one: any(key.table in names for key in self._foreign_keys(_first(one))))
        for literal in joining:
            if isinstance(literal, Atom) and literal in waiting:
                waiting.remove(literal)
                yield self._member(holder, literal, new, waiting, negated=False)
            elif isinstance(literal, Negation) and literal in waiting:
                first, *rest = literal.literals
                later = {v for other in waiting if isinstance(other, Atom) for v in variables(other)}
                if isinstance(first, Atom) and later.isdisjoint(set(variables(literal)) - self._seen):
                    waiting.remove(literal)
                    phrase = self._member(holder, first, new, rest, negated=True)
                    if rest:
                        text = f"{_described(phrase.text, phrase.inner)}, where {self._conjunction(rest)}"
                        phrase = _Phrase(phrase.opening, text)
                    yield phrase

    def _foreign_keys(self, literal: Literal) -> Sequence[ForeignKey]:
        return self._relations[literal.relation].foreign_keys if isinstance(literal, Atom) else ()

    def _member(self, holder: Atom, atom: Atom, new: set[int], waiting: list[Literal], *, negated: bool) -> _Phrase:
        relation, noun, terms = self._relations[atom.relation], row_noun(atom.relation), dict(atom.arguments)
        keys = (key for key in relation.foreign_keys if key.table == holder.relation)
        key = next((key for key in keys if not new.isdisjoint(map(terms.get, key.columns))), None)
        # Where two columns refer to one table, only their names tell the ends of a link apart.
        targets = [key.table for key in relation.foreign_keys]
        ends = (key for key in relation.foreign_keys if targets.count(key.table) > 1)
        key = key or next((key for key in ends if not new.isdisjoint(map(terms.get, key.columns))), None)
        if not key and atom.relation == holder.relation == self._key.relation and holder is self._things[0][1]:
            noun = "row"
        # A row that is only referred to has no atom to say that it is the individual's own.
        belongs = len(holder.arguments) == 1 and any(k.table == self._key.relation for k in self._foreign_keys(holder))
        individual = (v for v in variables(atom if belongs else holder) if v < len(self._key.columns))
        joining = [terms.get(column) for column in key.columns] if key else [v for v in variables(atom) if v in new][:1]
        inner = self._phrases(noun, atom, waiting, {*individual, *joining})
        if len(relation.types.keys() - {EXAMPLE}) == 1 and not inner:
            return _Phrase(
                _THAT, f"is {'not ' if negated else ''}{noun if relation.primary_key else spaced(atom.relation)}"
            )
        text = f"no {noun}" if negated else with_article(noun)
        if key and (role := role_of(key)) != row_noun(key.table):
            if role.endswith(PREPOSITIONS):
                return _Phrase(_WITH, f"{text} that {as_verb(role)} it", inner)
            return _Phrase(_THAT, f"is the {role} of {text}", inner)
        return _Phrase(_WITH, text, inner)

    def _expression(self, expression: Expression) -> str:
        self._named.update(variables(expression))
        return expression_text(expression, self._name, symbol=str)


def _first(literal: Literal) -> Literal:
    return literal.literals[0] if isinstance(literal, Negation) else literal


def _says_more(literal: Literal, row: Atom) -> bool:
    return isinstance(literal, Atom) and literal.relation == row.relation and {*row.arguments} <= {*literal.arguments}


def _tested(column: str, test: Test) -> _Phrase:
    if column.startswith(("is ", "has ")) and test.operator == "=" and test.value in BOOLEANS:
        verb, _, rest = column.partition(" ")
        return _Phrase(_THAT, column if test.value == "true" else f"{verb} {'not' if verb == 'is' else 'no'} {rest}")
    return _Phrase(_WHOSE, compared(column, test))


def compared(subject: str, test: Test, *, holds: bool = True) -> str:
    words = _TIME_WORDS if isinstance(test.value, datetime) else _WORDS
    verb = words[test.operator] if holds else words[test.operator].replace("is", "is not", 1)
    return f"{subject} {verb} {value_text(test.value)}"


def _described(thing: str, phrases: Sequence[_Phrase], *, enclosed: bool = False) -> str:
    """Join a thing and its phrases. Brackets keep what is said of an inner thing apart."""
    if not phrases:
        return thing
    text = " and ".join(
        _described(f"{opening} {own}", inner, enclosed=at < len(phrases) or len(inner) > 1)
        for at, (opening, own, inner) in enumerate(phrases, 1)
    )
    return f"{thing} ({text})" if enclosed else f"{thing} {text}"
