"""The types that a statement's attributes can have."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from fractions import Fraction

from xdmsql.errors import InputError, did_you_mean, listed

MAX_NAME_LENGTH = 200

NO_CHARACTER = re.compile(r"[\x00\ud800-\udfff]")  # what PostgreSQL's text cannot hold
_DECIMAL = re.compile(r"[-+]?([0-9]{1,30}[.,]?[0-9]{0,30}|[.,][0-9]{1,30})([eE][-+]?[0-9]{1,2})?")
_NOT_IN_NAMES = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class ValueType:
    name: str
    parse: Callable[[str], object] = str
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class ItemName:
    """The name of an item, such as `sales`, or `sales@3` for one version."""

    name: str
    version: int | None = None

    @classmethod
    def parse(cls, text: object) -> "ItemName":
        if not isinstance(text, str):
            raise InputError(f"{text!r} is not the name of an item. Give a text, such as `item.name`.")
        match = re.fullmatch(r"(.+)@([0-9]{1,9})", text.strip())
        return cls(match[1], int(match[2])) if match else cls(text.strip())

    def __str__(self) -> str:
        return self.name if self.version is None else f"{self.name}@{self.version}"


class NewName(str):
    """The name of an item that a statement makes."""


def checked_name(text: str) -> str:
    """Trim the name of a new item or XDM database, and refuse one that cannot be a name."""
    name = text.strip()
    if not name or len(name) > MAX_NAME_LENGTH or _NOT_IN_NAMES.search(name):
        raise InputError(f"{text!r} cannot be a name: use 1 to {MAX_NAME_LENGTH} characters, none of them a control.")
    if ItemName.parse(name).version is not None:
        raise InputError(f"{text!r} cannot be a name, because @ and a number stand for a version. Choose another.")
    return name


def parse_date(text: str) -> date:
    """Parse a date in day/month/year, as the XDM paper writes it, or in ISO form."""
    try:
        if match := re.fullmatch(r"(\d{1,2})[/.-](\d{1,2})[/.-](\d{4})", text.strip()):
            return date(int(match[3]), int(match[2]), int(match[1]))
        return date.fromisoformat(text.strip().replace("/", "-"))
    except ValueError:
        raise InputError(f"{text!r} is not a date. Write day/month/year (23/3/2002) or ISO (2002-03-23).") from None


def format_date(day: date) -> str:
    return f"{day.day}/{day.month}/{day.year:04}"


def _number(text: str) -> Fraction:
    digits = text.strip().removesuffix("%").strip()
    if not _DECIMAL.fullmatch(digits):
        raise InputError("is not a number. Write it like 0.05 or 5%.")
    return Fraction(digits.replace(",", ".")) / (100 if text.strip().endswith("%") else 1)


def _share(text: str) -> Fraction:
    share = _number(text)
    if not 0 <= share <= 1:
        hint = f" Did you mean {float(share / 100):g} or {text.strip()}%?" if 1 < share <= 100 else ""
        raise InputError(f"is not between 0 and 1. Write a fraction, or a percentage with %.{hint}")
    return share


def _whole(text: str, least: int) -> int:
    if not re.fullmatch(r"[0-9]{1,15}", text.strip()) or int(text) < least:
        raise InputError(f"is not a whole number of {least} or more.")
    return int(text)


def keyword(*choices: str) -> ValueType:
    def parse(text: str) -> str:
        word = text.strip().upper()
        if word not in choices:
            raise InputError(f"is not one of {listed(choices)}.{did_you_mean(word, choices)}")
        return word

    return ValueType("|".join(choices), parse, choices)


TEXT = ValueType("text")
XPATH = ValueType("XPath")
ITEM = ValueType("item", ItemName.parse)
NEW_NAME = ValueType("name", lambda text: NewName(checked_name(text)))
NUMBER = ValueType("number", _number)
SHARE = ValueType("share", _share)
COUNT = ValueType("count", lambda text: _whole(text, 1))
SEED = ValueType("integer", lambda text: _whole(text, 0))
COUNT_OR_N = ValueType("count|N", lambda text: None if text.strip().upper() == "N" else _whole(text, 1))
YES_OR_NO = keyword("YES", "NO")
