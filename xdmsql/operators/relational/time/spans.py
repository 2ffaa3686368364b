"""Spans of time and moments, as users write them."""

import calendar
import re
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta

from xdmsql.errors import InputError, counted
from xdmsql.language.values import parse_date

NOW = "now"
DAY = timedelta(days=1)

_MONTHS = {"year": 12, "y": 12, "yr": 12, "quarter": 3, "month": 1, "mon": 1, "mo": 1}
_SECONDS = {"week": 604_800, "w": 604_800, "day": 86_400, "d": 86_400, "hour": 3600, "h": 3600}
_SECONDS |= {"minute": 60, "min": 60, "second": 1, "sec": 1, "s": 1}
_PART = r"([0-9]{1,9})\s*([a-z]+?)s?\b[\s,]*"
_MONTH = timedelta(days=365.25 / 12)
_LONGEST_YEARS = 99


@dataclass(frozen=True)
class Span:
    """A length of time, whose months are those of the calendar."""

    text: str
    months: int
    seconds: int

    @classmethod
    def parse(cls, text: str) -> "Span":
        words = text.strip().lower()
        parts = re.findall(_PART, words) if re.fullmatch(f"(?:{_PART})+", words) else []
        if not parts or any(unit not in _MONTHS and unit not in _SECONDS for _, unit in parts):
            raise InputError(f"{text!r} is no span of time. Write it like '90 days', '6 months' or '12 hours'.")
        months, seconds = (sum(int(n) * sizes.get(unit, 0) for n, unit in parts) for sizes in (_MONTHS, _SECONDS))
        if not 0 < months + seconds / _MONTH.total_seconds() <= 12 * _LONGEST_YEARS:
            raise InputError(f"The span {text!r} must be longer than nothing, and at most {_LONGEST_YEARS} years.")
        return cls(words, months, seconds)

    @property
    def length(self) -> timedelta:
        """About how long it is."""
        return round(self.months * _MONTH.total_seconds() / 86_400) * DAY + timedelta(seconds=self.seconds)

    @property
    def longest(self) -> timedelta:
        """A length that it never exceeds."""
        return self.length + (2 * DAY if self.months else timedelta())

    def after(self, moment: datetime) -> datetime:
        return _months_later(moment, self.months) + timedelta(seconds=self.seconds)

    def before(self, moment: datetime) -> datetime:
        return _months_later(moment - timedelta(seconds=self.seconds), -self.months)


def is_date(text: str) -> bool:
    """Tell whether a value of --at is meant as a date, and not as a column."""
    return bool(re.match(r"\d+[-/.]\d|\d+$", text.strip()))


def parse_moment(text: str) -> datetime:
    """Read a date, which stands for its start, or a date with a time, which without an offset is in UTC."""
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        moment = datetime.combine(parse_date(text), time())
    if not 200 <= moment.year <= 8000:
        raise InputError(f"{text!r} is out of range. Give a date between the years 200 and 8000.")
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def moment_text(moment: datetime) -> str:
    return moment.isoformat(" ", "seconds").removesuffix(" 00:00:00")


def length_text(length: timedelta) -> str:
    seconds = length.total_seconds()
    unit = next((unit for unit in ("day", "hour", "minute") if seconds >= _SECONDS[unit]), "second")
    return counted(round(seconds / _SECONDS[unit]), unit)


def _months_later(moment: datetime, months: int) -> datetime:
    year, month = divmod(moment.year * 12 + moment.month - 1 + months, 12)
    return moment.replace(year=year, month=month + 1, day=min(moment.day, calendar.monthrange(year, month + 1)[1]))
