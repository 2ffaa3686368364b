"""The notes on the units and the items that take no part in a run."""

from collections.abc import Iterable, Mapping, Sequence

from xdmsql.compile.association.baskets import Channel
from xdmsql.compile.private_values import is_private, private_note
from xdmsql.errors import counted
from xdmsql.language.statement import Clause
from xdmsql.language.xpath import XPath
from xdmsql.operators.protocol import Context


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


def is_withheld(channel: Channel, value: object) -> bool:
    """Tell whether an item is a secret or a contact detail from a field that the statement does not name."""
    return not channel.is_named and is_private(value, channel.name)


def note_withheld(context: Context, channels: Sequence[Channel], items: Iterable[tuple[int, int]]) -> None:
    """Name the fields of frequent items that were withheld, given the channel and the count of each."""
    highest: dict[str, int] = {}
    for channel, count in items:
        name = channels[channel].name
        highest[name] = max(count, highest.get(name, 0))
    # One note each, since a stricter run that filters this result keeps only those whose items it would meet.
    for name in sorted(highest):
        context.note(private_note([name]), up_to=highest[name])
