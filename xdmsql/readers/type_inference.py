"""The ways in which a column of text can be read as numbers, dates or truth values."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property, partial

POINT, COMMA, DMY, MDY, YMD = ".", ",", "DMY", "MDY", "YMD"

# What R, pandas, spreadsheets, databases and Weka write for no value. Among words, these stay words.
MISSING = frozenset(
    (
        *("NA", "N/A", "n/a", "N/a", "na", "n.a.", "N.A.", "<NA>", "NaN", "nan", "NAN", "NaT"),
        *("NULL", "null", "Null", "(null)", "None", "\\N", "?", "-", "--", "\u2013", "\u2014", ".", ".."),
        *("#N/A", "#NULL!", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!"),
    )
)
# In a syntax that Python and PostgreSQL share.
CURRENCY = r"(?:US|CA|AU|NZ|HK|[ACR])?\$|[€£¥₹₩₽₺₪₫₱฿₦]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|kr|zł|Kč"
SPACE = "[ \u00a0\u202f]?"
MINUS = "\u2212"


@dataclass(frozen=True)
class Reading:
    type: str
    pattern: str
    convention: str = ""  # a decimal sign or an order of day and month, which the whole file should share
    usual: bool = False  # already spelled as xdmsql writes the type
    check: Callable[[str], object] | None = None  # raises ValueError for such as 31 February
    missing: tuple[str, ...] = ()  # the marks for no value that the column holds
    has_units: bool = False  # numbers may have a currency, a per cent sign, or brackets for a minus
    is_share: bool = False  # each has a per cent sign, or is 0
    is_past: bool = False  # a year of two digits is the last such one that does not put the date in the future

    @cached_property
    def _lines(self) -> re.Pattern[str]:
        return re.compile(f"(?>(?:{self.pattern})\0)*+", re.ASCII | re.IGNORECASE)

    def fits(self, values: Collection[str]) -> bool:
        if values and not self._lines.fullmatch("\0".join(values) + "\0"):
            return False
        try:
            return self.check is None or all(map(self.check, values))
        except ValueError:
            return False


# 007 and ids of 16 digits or more are names, not numbers; so are 12E3 and +4420.
_WHOLE = r"(?:0|[1-9]\d{0,14})"
_EXPONENT = r"(?:e[-+]\d{1,3}|(?-i:e)\d\d?)?"  # R writes 1e3
# These are numbers only beside others: alone, (415) is an area code and 6e2 a school class.
MAY_BE_NAME = re.compile(r"\(|\d+e\d+$")
_GAP = "[\u00a0\u202f'\u2019]"


def _number(sign: str, thousands: str, digit: str = r"\d") -> str:
    """Write the pattern of a number whose fraction has only the given digits."""
    fraction = rf"\{sign}{digit}{{1,40}}"
    exponent, any_exponent = (_EXPONENT, r"(?:e[-+]?\d{1,3})?") if digit == r"\d" else ("", "")
    return (
        rf"[-{MINUS}]?{_WHOLE}{exponent}|[-+{MINUS}]?{_WHOLE}?{fraction}{any_exponent}"
        rf"|[-{MINUS}]?[1-9]\d{{0,2}}(?:(?:\{thousands}\d{{3}}){{1,4}}|(?:{_GAP}\d{{3}}){{1,4}})(?:{fraction})?"
        rf"|[-{MINUS}]?[1-9]\d{{0,2}}(?: \d{{3}}){{1,4}}{fraction}"
        rf"|[-{MINUS}]?[1-9]\d?(?:\{thousands}\d\d){{1,5}}\{thousands}\d{{3}}(?:{fraction})?"  # lakhs and crores
    )


def _with_units(sign: str, thousands: str) -> tuple[Reading, Reading]:
    """Make the readings of amounts of money and of percentages. Beside 5%, a bare 7 could be 7% or 700%."""
    marks = rf"(?:\{thousands}|{_GAP}| )"
    whole = rf"(?:{_WHOLE}|[1-9]\d{{0,2}}(?:{marks}\d{{3}}){{1,4}}|[1-9]\d?(?:\{thousands}\d\d)+\{thousands}\d{{3}})"
    digits = rf"(?:{whole}(?:\{sign}\d{{1,40}})?|\{sign}\d{{1,40}})"
    before, after, minus = f"(?:{CURRENCY})[ \u00a0]*", f"{SPACE}(?:{CURRENCY})", f"[-+{MINUS}]?"
    money = (
        rf"{minus}(?:{before}{digits}|{digits}{after})|{before}{minus}{digits}|{_number(sign, thousands)}"
        rf"|\((?:{before})?{digits}\)|\({digits}{after}\)|{before}\({digits}\)"
        rf"|{before}-|- *{after}"  # a spreadsheet's accounting format writes zero so
    )
    share = rf"{minus}{digits}{SPACE}%|\({digits}{SPACE}%\)|0"
    amounts = Reading("numeric", money, sign, has_units=True)
    return amounts, replace(amounts, pattern=share, is_share=True)


_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    "|nov(?:ember)?|dec(?:ember)?)"
)
_ISO_DATE = r"\d{4}-\d\d-\d\d"
_ISO_TIME = r"(?:[T ](?:[01]\d|2[0-3]):\d\d(?::\d\d(?:\.\d{1,9})?)?)?"
_OFFSET = r" ?(?:Z|UTC|GMT|[-+](?:0\d|1[0-4])(?::?[0-5]\d)?)"
_ZONE = rf"(?:(?<=:\d\d|\d\d\d|.\.\d|\.\d\d){_OFFSET})?"
_WEEKDAY = "(?:mon|tue|wed|thu|fri|sat|sun), "
_CLOCK = r"(?::[0-5]\d){1,2}"
_TIME = rf"(?:,? (?:(?:[01]?\d|2[0-3]){_CLOCK}|(?:0?[1-9]|1[0-2]){_CLOCK} ?[ap]m))?"
_UNMISTAKABLE = (
    rf"\d{{4}}(?:-\d\d?-|/\d\d?/|\.\d\d\.)\d\d?"
    rf"|(?:{_WEEKDAY})?\d\d? {_MONTH},? \d{{4}}|\d\d?-{_MONTH}-\d\d(?:\d\d)?|{_MONTH} \d\d?,? \d{{4}}"
)
_EITHER_WAY = r"\d\d?/\d\d?/\d\d(?:\d\d)?|\d\d?-\d\d?-\d{4}"
_DOTTED = r"\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d"  # no country puts the month first here
SHORT_YEAR = "^[0-9][0-9]?[-/.][0-9A-Za-z]+[-/.][0-9][0-9](?![0-9])"  # how a date with a year of two digits starts
# PostgreSQL reads 40 to 69 as 2040 to 2069, which suits the end of a loan and no date of birth.
DOUBTFUL_YEAR = re.compile(rf"{SHORT_YEAR}(?<=[4-6][0-9])")


def _calendar_day(order: str, text: str) -> date:
    first, second, third = re.findall(r"\d+|[a-z]+", re.sub(_WEEKDAY, "", text.lower()))[:3]
    if first.isdigit() and len(first) == 4:
        year, month, day = first, second, third
    elif first.isalpha() or (order == MDY and second.isdigit()):
        month, day, year = first, second, third
    else:
        day, month, year = first, second, third
    number = _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
    return date(int(year) + (2000 if len(year) == 2 else 0), number, int(day))


def _dates(order: str, pattern: str) -> tuple[Reading, ...]:
    check = partial(_calendar_day, order)
    return (
        Reading("date", pattern, order, check=check),
        Reading("timestamp", f"(?:{pattern}){_TIME}", order, check=check),
        Reading("timestamptz", rf"(?:{pattern}){_TIME}(?:(?<=:\d\d| [ap]m){_OFFSET})?", order, check=check),
    )


def _moment_with_offset(text: str) -> datetime:
    return datetime.fromisoformat(re.sub(f"(?i)(?<=.{{16}}){_OFFSET}$", "", text))


INTEGER = Reading("bigint", r"0|-?[1-9]\d{0,14}", usual=True)

# In order of preference.
READINGS = (
    INTEGER,
    Reading("numeric", rf"(?!-0(?:\.0+)?\0)-?{_WHOLE}(?:\.\d{{1,40}})?", POINT, usual=True),
    Reading("numeric", _number(POINT, COMMA), POINT),
    Reading("numeric", _number(COMMA, POINT), COMMA),
    *_with_units(POINT, COMMA),
    *_with_units(COMMA, POINT),
    Reading("boolean", "true|false", usual=True),
    Reading("date", _ISO_DATE, usual=True, check=date.fromisoformat),
    Reading("timestamp", _ISO_DATE + _ISO_TIME, usual=True, check=datetime.fromisoformat),
    Reading("timestamptz", _ISO_DATE + _ISO_TIME + _ZONE, usual=True, check=_moment_with_offset),
    *_dates(YMD, _UNMISTAKABLE),
    *_dates(DMY, f"{_UNMISTAKABLE}|{_EITHER_WAY}|{_DOTTED}"),
    *_dates(MDY, f"{_UNMISTAKABLE}|{_EITHER_WAY}"),
)

_DATES = tuple(reading for reading in READINGS if reading.type in ("date", "timestamp", "timestamptz"))

# What a column may be read as when the user names its type.
DECLARED = {
    "Integer": (
        INTEGER,
        Reading("bigint", rf"[-+]?\d{{1,18}}|{_number(POINT, COMMA, '0')}", POINT),
        Reading("bigint", _number(COMMA, POINT, "0"), COMMA),
    ),
    "Real": (*(r for r in READINGS if r.type == "numeric"), Reading("numeric", r"[-+]?\d+(?:\.\d+)?", POINT)),
    "Boolean": (Reading("boolean", "true|false|yes|no|t|f|y|n|1|0", usual=True),),
    "Date": _DATES,
    "Past": tuple(replace(reading, is_past=not reading.usual) for reading in _DATES),
    "String": (),
}
