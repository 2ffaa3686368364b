"""What the columns of a result mean. Each family says so in its column_meanings.py, and the reference is made of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from xdmsql.results.kind import Kind


@dataclass(frozen=True)
class View:
    """One SQL view of a result. The names and types of its columns are those of `shape`."""

    shape: Kind
    rows: str  # what one row is, in a sentence
    meanings: Mapping[str, str]  # by column; several views may share one mapping
    further: Mapping[str, str] = field(default_factory=dict)  # columns that depend on the statement or the data
    table: str = ""  # its name for `show --table`, where it is not the item's own view


@dataclass(frozen=True)
class Result:
    """The views of one or several kinds of result."""

    title: str
    kinds: Sequence[str]
    made_by: str
    views: Sequence[View]


ROW_ID = {"id": "The row's number, which `why` takes."}
UNIT = {"unit": "The key of the row or document, in the key's own type."}
RULE_MEASURES = {
    "count": "How many groups or individuals have both the body and the head.",
    "support": "That count as a share of all.",
    "confidence": "The share of those with the body that also have the head.",
    "lift": "How many times commoner the head is with the body than overall.",
    "leverage": "The support, less what it would be if body and head were independent.",
    "conviction": "How many times more often the rule would fail if body and head were independent.",
}
ASKED_MEASURES = {
    "<measure>": "One column for each measure that `--measure` or `--by` names.",
    "p_value": "With `--significance`, the p-value of Fisher's exact test.",
    "p_adjusted": "With `--significance`, that p-value after the correction for many tests.",
}
