"""The notes on the units and the items that take no part in a run."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from xdmsql.compile.association.basket_tables import Channel
from xdmsql.compile.private_values import is_private, private_note
from xdmsql.errors import counted, listed
from xdmsql.language.statement import Clause
from xdmsql.language.xpath import XPath
from xdmsql.operators.association.taxonomy import level_names
from xdmsql.operators.protocol import Context

Withholds = Callable[[str, object], bool]  # is given an item's name and value


def note_gaps(context: Context, statement: Clause, keys: Mapping[str, XPath | None], gaps: Mapping[str, int]) -> None:
    """Say how many units lack each key, all items, or a cluster."""
    for name, path in keys.items():
        if path and (units := gaps.get(f"no_{name}")):
            context.note(f"Left out {counted(units, 'element')} for which {path.subject} has no value.")
    if units := gaps.get("no_item"):
        context.note(f"Found no item in {counted(units, 'element')}. A group counts even if it has none.")
    if units := gaps.get("no_cluster"):
        subject = statement.one("CLUSTER")["select"].subject
        context.note(f"Left {counted(units, 'element')} out of the clusters, for which {subject} has no value.")
    laid_out = (one for one in statement.walk() if one.name == "RULE-ELEMENT" and one.get("items-in"))
    for names in dict.fromkeys(one["except"] for one in laid_out if one.get("except")):
        context.note(f"No items are taken from {listed(names.split())}.")


def withholding(channels: Sequence[Channel], statement: Clause) -> Withholds:
    """Make the test for a secret or a contact detail from a field that the user has not named."""
    taxonomy = statement.find("TAXONOMY")
    levels = zip(level_names(taxonomy), taxonomy.all("LEVEL"), strict=False) if taxonomy else ()
    unnamed = {one.name for one in channels if not one.is_named}
    unnamed |= {name for name, level in levels if level.get("private") == "NO"}
    return lambda name, value: name in unnamed and is_private(value, name)


def note_withheld(context: Context, items: Iterable[tuple[str, int]]) -> None:
    """Name the fields of frequent items that were withheld, given the name and the count of each."""
    highest: dict[str, int] = {}
    for name, count in items:
        highest[name] = max(count, highest.get(name, 0))
    # One note each, since a stricter run that filters this result keeps only those whose items it would meet.
    for name in sorted(highest):
        context.note(private_note([name]), up_to=highest[name])
