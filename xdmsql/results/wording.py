"""Numbers and nouns as the sentences of a report give them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Noun:
    """What the data calls the things that were counted: invoices, customers or documents."""

    one: str = "unit"
    is_weighted: bool = False  # then a count is a sum of weights, and no number of them

    @property
    def many(self) -> str:
        if re.search(r"[^aeiou]y$", self.one):
            return f"{self.one[:-1]}ies"
        return self.one + ("es" if self.one.endswith(("s", "x", "ch", "sh")) else "s")

    def filled_in(self, text: str) -> str:
        """Put the noun in place of {unit}, {units} and {Units}."""
        for mark, word in (("{unit}", self.one), ("{units}", self.many), ("{Units}", self.many.capitalize())):
            text = text.replace(mark, word)
        return text

    def counted(self, number: float) -> str:
        return f"{number:,.0f} {self.one if round(number) == 1 else self.many}"


def per_cent(share: float) -> str:
    """Write a share in whole per cent, but with a decimal where it would round to all or to little."""
    if 0 < share < 0.001:
        return "under 0.1%"
    if 0.999 < share < 1:
        return "over 99.9%"
    return f"{share:.1%}" if 0 < share < 0.095 or 0.99 < share < 1 else f"{share:.0%}"


def in_a_row(words: Sequence[str]) -> str:
    """Join words as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
