"""Finding the items that rules and queries name."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from xdmsql.compile.association import incidence as steps
from xdmsql.compile.association.basket_tables import Baskets
from xdmsql.compile.association.formulas import Atom, written_label
from xdmsql.compile.association.grouping.numbered_items import alike
from xdmsql.errors import InputError, did_you_mean, listed
from xdmsql.postgres.runner import Runner


class KnownItem(NamedTuple):
    item: int
    channel: int
    name: str
    value: str
    label: str


def name_and_value(member: str, names: Sequence[str]) -> tuple[str, str]:
    """Split a member of a result whose rule elements have these names."""
    if len(names) == 1:
        return names[0], member
    name, _, value = member.partition("=")
    return name, value


class RuleItems:
    """The members of a rule set. Their values are exact; their names may differ from the schema's in letter case."""

    def __init__(self, runner: Runner, baskets: Baskets, members: Collection[str], names: Sequence[str]) -> None:
        self._names = names or baskets.element_names
        self._by_name = len(self._names) > 1 or len(baskets.element_names) > 1
        values = {name_and_value(member, self._names)[1] for member in members}
        found = map(KnownItem._make, runner.fetch(steps.items_called(baskets.items, values, any_case=False)))
        self._items = {
            (side, known.name if self._by_name else "", known.value): known.item
            for known in found
            for side, taken in enumerate(baskets.channels[known.channel].schemas)
            if taken
        }
        levels = [name for name in baskets.element_names if all(name != one.name for one in baskets.channels)]
        self._schemas = [[*(one.name for one in baskets.channels if one.schemas[side]), *levels] for side in (0, 1)]

    def __call__(self, atom: Atom, side: int) -> int | None:
        name, value = name_and_value(str(atom.item), self._names)
        return self._items.get((side, self._in_schema(name, side) if self._by_name else "", value))

    def _in_schema(self, name: str, side: int) -> str:
        known = self._schemas[side]
        if name in known:
            return name
        if same := next((one for one in known if one.casefold() == name.casefold()), None):
            return same
        part = ("body", "head")[side]
        raise InputError(
            f"A rule's {part} has an element named {name}, and {part.upper()}-SCHEMA only {listed(known)}. "
            f"Add a RULE-ELEMENT of that name, or --{part}.{did_you_mean(name, known)}"
        )


class QueryItems:
    """The items of queries: by value, name=value or label, and in another letter case where that is unambiguous."""

    def __init__(self, runner: Runner, baskets: Baskets, texts: Iterable[str]) -> None:
        self._runner = runner
        self._baskets = baskets
        words = {word.strip() for text in texts for word in (text, text.partition("=")[2])}
        # The server folds only ASCII, so the usual spellings of other letters are asked for too.
        words |= {spelled for word in words for spelled in (word.lower(), word.upper(), word.capitalize())}
        self._known: dict[str, list[KnownItem]] = {}  # by each word that may mean them, in no letter case
        for one in map(KnownItem._make, runner.fetch(steps.items_called(baskets.items, words, any_case=True))):
            for word in {one.value.casefold(), one.label.casefold(), self.text(one).casefold()}:
                self._known.setdefault(word, []).append(one)

    def __call__(self, atom: Atom, side: int = 0) -> int:
        return self.known(atom).item

    def text(self, known: KnownItem) -> str:
        return f"{known.name}={known.value}" if len(self._baskets.element_names) > 1 else known.value

    def known(self, atom: Atom) -> KnownItem:
        text = str(atom.item).strip()
        name, _, value = (word.strip() for word in text.partition("="))
        near = sorted({one for word in (text, value) for one in self._known.get(word.casefold(), ())})
        for fold in (str, str.casefold):
            wanted, pair = fold(text), (fold(name), fold(value))
            for fitting in (
                [one for one in near if fold(self.text(one)) == wanted],
                [one for one in near if (fold(one.name), fold(one.value)) == pair],
                [one for one in near if fold(one.value) == wanted],
                [one for one in near if fold(one.label) == wanted],
            ):
                if len(fitting) > 1:
                    choices = listed(written_label(self.text(one)) for one in fitting)
                    raise InputError(f"{written_label(text)} may be {choices}. Write the one you mean.")
                if fitting:
                    return fitting[0]
        similar = self._runner.fetch(alike(self._baskets.items, text))
        if not similar:
            raise InputError(f"no group has {written_label(text)}, since the data is empty or has no items.")
        hint = did_you_mean(text, (one for (one,) in similar))
        raise InputError(f"no group has the item {written_label(text)}.{hint}")
