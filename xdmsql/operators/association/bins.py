"""Where numbers are cut into ranges."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from xdmsql.compile.association.grouping.numbered_items import quantiles
from xdmsql.errors import InputError, counted
from xdmsql.language.statement import Clause
from xdmsql.operators.protocol import Context
from xdmsql.steps import Relation

MAX_BINS = 1000

Range = tuple[float, float]

_BOUND = r"-?(?:inf|[0-9]+(?:\.[0-9]+)?(?:e[-+]?[0-9]+)?)"
_RANGE = re.compile(rf"(?:([^=]*)=)?\[({_BOUND}), ?({_BOUND})\)")


def cuts_of(
    context: Context, spellings: Relation, elements: Sequence[tuple[str, Clause]], known_items: Iterable[str]
) -> dict[str, Sequence[float]]:
    """Find each element's bounds. Ranges among `known_items` keep theirs, so rules mean the same on other data."""
    if not (binned := _binned(elements)):
        return {}
    known: dict[str, set[Range]] = {}
    plain = set()
    for text in known_items:
        if match := _RANGE.fullmatch(text):
            known.setdefault(match[1] or elements[0][0], set()).add((float(match[2]), float(match[3])))
        else:
            plain.add(text.partition("=")[0])
    bins = {name: element.get("bins", 1) for name, element in binned.items()}
    cuts: dict[str, Sequence[float]] = {}
    for name, wrong, wrongs, values, starts in sorted(context.runner.fetch(quantiles(spellings, bins))):
        element = binned[name]
        is_one_of_all = not element.get("name", "").strip()
        if wrong is not None and not is_one_of_all:
            raise InputError(f"{name} has the value {wrong!r}, which is no number to cut into ranges.", element.place)
        if wrongs and values - 1 > bins[name]:
            context.note(f"{name} is not cut into ranges, because of {counted(wrongs, 'value')} other than numbers.")
        has_few = values <= bins[name] and name not in known
        if wrong is None and not (is_one_of_all and (has_few or name in plain)):
            cuts[name] = _cuts_keeping_ranges(name, sorted(known.get(name, ())), element.get("cuts") or starts)
    return cuts


def _cuts_keeping_ranges(name: str, ranges: Sequence[Range], own: Iterable[float]) -> list[float]:
    """Keep some ranges whole. The `own` bounds still cut between them, since weights depend on every item."""
    for one, other in pairwise(ranges):
        if other[0] < one[1]:
            both = " and ".join(f"[{low:g},{high:g})" for low, high in (one, other))
            raise InputError(f"The ranges {both} of {name} overlap. Measure them in separate statements.")
    between = (bound for bound in own if not any(low < bound < high for low, high in ranges))
    return sorted(filter(math.isfinite, {*between, *(bound for one in ranges for bound in one)}))


def _binned(elements: Sequence[tuple[str, Clause]]) -> dict[str, Clause]:
    binned: dict[str, Clause] = {}
    for name, element in elements:
        how = element.get("bins"), element.get("cuts")
        if all(how):
            raise InputError("RULE-ELEMENT takes bins or cuts, and not both.", element.place)
        if how[0] and not 2 <= how[0] <= MAX_BINS:
            raise InputError(f'RULE-ELEMENT bins="{how[0]}" is not from 2 to {MAX_BINS:,}.', element.place)
        first = binned.setdefault(name, element) if any(how) else element
        if how != (first.get("bins"), first.get("cuts")):
            raise InputError(f"{name} is cut into ranges in two ways. Give one of them another name.", element.place)
    return binned
