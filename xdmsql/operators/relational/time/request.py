"""Reading what a statement's MOMENT and CLASS-PARAM say of time."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from xdmsql.compile.relational.relations import MOMENT, domain
from xdmsql.compile.relational.time import outcomes
from xdmsql.compile.relational.time.key_paths import KeyPath, paths_from
from xdmsql.errors import InputError, did_you_mean, listed, located
from xdmsql.language.statement import Clause
from xdmsql.operators.protocol import Context
from xdmsql.operators.relational.setting import Setting
from xdmsql.operators.relational.time.dated_classes import has_times
from xdmsql.operators.relational.time.outcome_parser import read_outcome
from xdmsql.operators.relational.time.spans import NOW, Span, is_date, parse_moment
from xdmsql.schema.names import sql_name


class DateColumn(NamedTuple):
    """A column of the individuals, or of the row that a path leads up to."""

    path: KeyPath
    relation: str
    column: str


@dataclass(frozen=True)
class Request:
    """What a statement's MOMENT and CLASS-PARAM say of time."""

    at: DateColumn | datetime | str | None  # the text is NOW
    until: datetime | None
    span: Span | None
    outcome: outcomes.Outcome | None
    dated_classes: Clause | None  # a CLASS-PARAM whose item has a time

    @classmethod
    def read(cls, moment: Clause | None, class_param: Clause | None, setting: Setting, context: Context) -> "Request":
        values, outcome = moment.values if moment else {}, None
        with located(moment.place if moment else None):
            at = _read_at(values["at"].strip(), setting) if "at" in values else None
            until = parse_moment(values["until"]) if "until" in values else None
            span = Span.parse(values["within"]) if "within" in values else None
        if class_param and "predict" in class_param.values:
            with located(class_param.place):
                outcome = read_outcome(class_param["predict"], setting.key.relation, setting.relations, setting.stored)
                if not span:
                    raise InputError("--predict needs the span that it looks ahead, such as --within '90 days'.")
        return cls(at, until, span, outcome, class_param if class_param and has_times(class_param, context) else None)

    @property
    def makes_classes(self) -> bool:
        """Whether the class differs from one moment to another."""
        return bool(self.outcome or self.dated_classes)


def _read_at(text: str, setting: Setting) -> DateColumn | datetime | str:
    """Read now, a date, or a column of dates that the individuals or the rows that they refer to have."""
    if text.lower() == NOW:
        return NOW
    if is_date(text):
        return parse_moment(text)
    key, relations = setting.key.relation, setting.relations
    ways = (path for path in paths_from(key, relations, setting.stored) if not any(hop.is_down for hop in path))
    dates: dict[str, DateColumn] = {}
    for path in ((), *ways):
        name = path[-1].relation if path else key
        for column in (column for column, kind in relations[name].types.items() if domain(kind) == MOMENT):
            for spelling in (f"{name}.{column}", column):
                dates.setdefault(sql_name(spelling), DateColumn(path, name, column))
    if found := dates.get(sql_name(text)):
        return found
    names = list(dict.fromkeys(f"{one.relation}.{one.column}" if one.path else one.column for one in dates.values()))
    own = f"Its dates are {listed(names)}.{did_you_mean(text, names)}" if names else "It has none."
    raise InputError(f"--at takes now, a date like 2011-09-10, or a column of dates of {key}, and not {text!r}. {own}")
