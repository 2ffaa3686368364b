"""A table of text on its way to COPY, and the types that its columns turn out to have."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from xdmsql.errors import InputError, Place, did_you_mean, listed
from xdmsql.language.options import Texts, Values
from xdmsql.readers.copy_text import copy_columns
from xdmsql.readers.type_inference import (
    COMMA,
    CURRENCY,
    DECLARED,
    DMY,
    DOUBTFUL_YEAR,
    MAY_BE_NAME,
    MDY,
    MISSING,
    POINT,
    READINGS,
    Reading,
)
from xdmsql.schema.layout import Column

CELLS, HEADERS = "CELLS", "HEADERS"

_RIVALS = {POINT: COMMA, COMMA: POINT, DMY: MDY, MDY: DMY}
_UNIT = re.compile(f"{CURRENCY}|%", re.IGNORECASE)
_FRACTION = {sign: re.compile(rf"\{sign}[0-9]*[1-9]|[0-9][eE][-+0-9]|%") for sign in (POINT, COMMA)}
_SIGN_OR_DATE = re.compile(r"[.,/]|\w-\w+-")  # not -2e-300
_SPELLED = {
    POINT: "numbers with a decimal point",
    COMMA: "numbers with a decimal comma",
    DMY: "dates with the day first",
    MDY: "dates with the month first",
}


@dataclass(frozen=True)
class SheetOptions:
    """What settles a file that could be read in more than one way."""

    encoding: str | None = None
    separator: str | None = None
    header_row: int | None = None
    decimal: str | None = None
    date_order: str | None = None
    types: Mapping[str, str] = field(default_factory=dict)
    stack: bool = False  # several files are parts of one table
    missing: Values = ()  # more spellings of no value, in any column
    sheet: str | None = None  # of a workbook
    items_in: str | None = None  # each row is a basket: of its CELLS, or of the HEADERS above its true ones
    ignore: Texts = ()  # the columns that hold no items

    @property
    def marks(self) -> frozenset[str]:
        given = [self.missing] if isinstance(self.missing, str | int | float) else self.missing
        return frozenset(str(mark).strip() for mark in given)

    def __post_init__(self) -> None:
        if self.items_in and self.items_in.upper() not in (CELLS, HEADERS):
            raise InputError(f"Items are in cells or headers, and not in {self.items_in!r}.")
        if self.decimal not in (None, POINT, COMMA):
            raise InputError(f"The decimal sign is . or , and not {self.decimal!r}.")
        if self.date_order and self.date_order.upper() not in (DMY, MDY):
            raise InputError(f"The date order is DMY or MDY, and not {self.date_order!r}.")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise InputError(f"The separator is one character, and not {self.separator!r}.")
        if self.header_row is not None and self.header_row < 0:
            raise InputError(f"The header row is counted from 1, with 0 for none, and is not {self.header_row}.")
        for name in self.types.values():
            if name.title() not in DECLARED:
                raise InputError(f"{name} is not a type. The types are {listed(DECLARED)}.")


@dataclass(frozen=True)
class Batch:
    columns: Sequence[Sequence[str]]  # trimmed, with "" for a missing value
    line_of: Callable[[int], int | None] = lambda row: None  # of a row of this batch, where the file has lines


@dataclass
class _Guess:
    name: str
    readings: list[Reading]  # those that every value so far fits
    declared: str | None
    example: tuple[str, Place] | None = None  # a value with a decimal sign or a date
    doubtful_year: tuple[str, Place] | None = None  # a date that may be of either century
    has_comma: bool = False
    whole_by: set[str] = field(default_factory=lambda: {POINT, COMMA})  # the decimal signs that leave no fraction
    units: set[str] = field(default_factory=set)
    has_sure_number: bool = False
    filled: int = 0
    missing: set[str] = field(default_factory=set)


class Sheet:
    def __init__(
        self,
        label: str,
        names: Sequence[str],
        batches: Iterable[Batch],
        options: SheetOptions,
        notes: list[str],
        *,
        readings: Sequence[Reading] = READINGS,
        likely_point: bool = True,
        has_gaps: bool = True,
        counters: Collection[str] = (),
        own_readings: Mapping[str, Sequence[Reading]] | None = None,
        sure_point: bool = False,
    ) -> None:
        """Start a sheet. `likely_point` says whether 1.234 is a fraction where nothing else tells.

        Unless it `has_gaps`, the empty text is a value like any other. `counters` are known to be integers.
        `own_readings` are those of single columns whose type the file declares. With `sure_point`, 1.234 is a fraction
        whatever other columns have.
        """
        self.null = "" if has_gaps else r"\N"
        self.label = label
        self.names = names
        self._batches = batches
        self._notes = notes
        self._likely_point = likely_point
        self._sure_point = sure_point
        self._marks = options.marks
        self._given = {options.decimal, (options.date_order or "").upper()}
        declared = {name.lower(): kind.title() for name, kind in options.types.items()}
        # Any other type is known only once all is copied, so those columns are held as text.
        self.held = [
            Column(f"c{number}", "bigint" if name in counters and name.lower() not in declared else "text")
            for number, name in enumerate(names, 1)
        ]
        self._guesses = []
        for name in names:
            kind = declared.get(name.lower())
            allowed = DECLARED[kind] if kind else (own_readings or {}).get(name, readings)
            possible = [reading for reading in allowed if _RIVALS.get(reading.convention, 0) not in self._given]
            self._guesses.append(_Guess(name, possible, kind))

    def stack(self, parts: Iterable["Sheet"]) -> None:
        """Go on with the rows of other sheets, so that a column's type comes from its values in all of them."""
        self._batches = self._stacked(self._batches, parts)

    def _stacked(self, own: Iterable[Batch], parts: Iterable["Sheet"]) -> Iterator[Batch]:
        yield from own
        differ_beyond_case = len({name.lower() for name in self.names}) == len(self.names)
        fold: Callable[[str], str] = str.lower if differ_beyond_case else str
        first, wanted = self.label, list(map(fold, self.names))
        for part in parts:
            names = list(map(fold, part.names))
            if odd := sorted({name for name in (*names, *wanted) if names.count(name) != wanted.count(name)}):
                raise InputError(
                    f"Its columns differ from those of {first} in {listed(odd)}. "
                    "--stack needs the same columns in each file: rename them, or leave the file out.",
                    Place(part.label),
                )
            order = list(map(names.index, wanted))
            self.label = part.label
            self._likely_point &= part._likely_point
            for batch in part._batches:
                yield replace(batch, columns=[batch.columns[number] for number in order])
        self.label = first

    def batches(self) -> Iterator[Batch]:
        """Give the rows, with what the user calls missing left empty."""
        for batch in self._batches:
            if self._marks:
                blanked = [["" if cell in self._marks else cell for cell in cells] for cells in batch.columns]
                batch = replace(batch, columns=blanked)
            yield batch

    def lines(self) -> Iterator[str]:
        """Give the lines for a COPY into a position and the `held` columns, and learn the types on the way."""
        position = 1
        for batch in self.batches():
            rows = len(batch.columns[0])
            for guess, cells in zip(self._guesses, batch.columns, strict=True):
                if guess.readings:
                    self._narrow(guess, cells, batch)
            yield copy_columns([list(map(str, range(position, position + rows))), *batch.columns])
            position += rows

    def columns(self) -> list[tuple[Column, Reading | None]]:
        """Give each column with the reading by which it must still be converted, once `lines` is spent."""
        typed = [guess for guess in self._guesses if guess.filled and guess.readings]
        settled = {
            guess.readings[0].convention
            for guess in typed
            if not self._is_ambiguous(guess) and not self._is_dotted(guess)
        }
        columns = []
        for held, guess in zip(self.held, self._guesses, strict=True):
            reading = self._choose(guess, settled) if guess.readings and (guess.filled or guess.declared) else None
            if reading and reading.type == "numeric" and reading.convention in guess.whole_by and not guess.declared:
                reading = replace(reading, type="bigint", usual=False)  # so that 1.0 is the key 1
            pending = reading if reading and not reading.usual else None
            is_plain = pending and pending.convention == POINT and not guess.has_comma  # such as 1.5e-07
            if reading and "%" in guess.units:
                self._notes.append(f"{self.label}: {guess.name} was read as shares, so 5% is 0.05.")
            if pending and pending.convention in _SPELLED and guess.example and not (guess.declared or is_plain):
                self._notes.append(f"{self.label}: {guess.name} was read as {_SPELLED[pending.convention]}.")
            if reading and guess.missing:
                pending = replace(reading, missing=tuple(sorted(guess.missing)))
                self._notes.append(f"{self.label}: {listed(pending.missing)} in {guess.name} was read as no value.")
            as_text = held.type == "text" and not pending
            column = Column(guess.name, reading.type if reading else "text", held.name, as_text)
            columns.append((column, pending))
        return columns

    def _narrow(self, guess: _Guess, cells: Sequence[str], batch: Batch) -> None:
        values = set(cells)
        if not self.null:
            values.discard("")
        guess.missing |= values & MISSING
        values -= guess.missing
        guess.has_sure_number = guess.has_sure_number or not all(map(MAY_BE_NAME.match, values))
        first = guess.readings[0]
        is_usual = first.usual and first.fits(values)
        if is_usual and not first.convention and guess.filled:
            # What fits the narrowest reading fits the wider ones that are still possible, except for percentages.
            if first.type == "bigint" and not values <= {"0"}:
                guess.readings = [one for one in guess.readings if not one.is_share]
            guess.filled += len(values)
            return
        are_plain = is_usual and first.convention == POINT
        fitting = [
            one
            for one in guess.readings
            if (are_plain and one.convention == POINT and not one.is_share) or one.fits(values)
        ]
        if fitting and fitting[0].type == "numeric":
            self._note_spellings(guess, values, fitting[0])
        if not fitting:
            self._report_misfit(guess, cells, batch)
        elif guess.example is None and (marked := list(filter(_SIGN_OR_DATE.search, values))):
            example = min(marked, key=lambda value: (COMMA not in value, value))
            guess.example = example, Place(self.label, batch.line_of(cells.index(example)))
        if fitting and not (fitting[0].usual or guess.has_comma):
            guess.has_comma = COMMA in "".join(values)
        is_date = fitting and fitting[0].check and not fitting[0].usual
        if is_date and not guess.doubtful_year and (doubtful := min(filter(DOUBTFUL_YEAR.match, values), default="")):
            guess.doubtful_year = doubtful, Place(self.label, batch.line_of(cells.index(doubtful)))
        guess.readings = fitting
        guess.filled += len(values)

    @staticmethod
    def _note_spellings(guess: _Guess, values: Collection[str], reading: Reading) -> None:
        if guess.whole_by or reading.has_units:
            text = "\0".join(values)
            guess.whole_by = {sign for sign in guess.whole_by if not _FRACTION[sign].search(text)}
            guess.units.update(unit.upper() for unit in set(_UNIT.findall(text) if reading.has_units else ()))

    def _report_misfit(self, guess: _Guess, cells: Sequence[str], batch: Batch) -> None:
        values = [value for value in dict.fromkeys(cells) if (value or self.null) and value not in MISSING]
        misfits, reading = min(
            (([value for value in values if not reading.fits([value])], reading) for reading in guess.readings),
            key=lambda found: len(found[0]),
        )
        place = Place(self.label, batch.line_of(cells.index(misfits[0])))
        if guess.declared:
            raise InputError(
                f"{misfits[0][:80]!r} in the column {guess.name} does not fit the type {guess.declared}. "
                "Mend it, or give the column another type.",
                place,
            )
        if 2 * len(misfits) <= len(values) + guess.filled and not misfits[0].isdigit():
            others = {"bigint": "numbers", "numeric": "numbers", "boolean": "true or false"}.get(reading.type, "dates")
            self._notes.append(f"{place}: {guess.name} stays text because of {misfits[0][:40]!r}, among {others}.")

    @staticmethod
    def _is_ambiguous(guess: _Guess) -> bool:
        rival = _RIVALS.get(guess.readings[0].convention)
        return any(reading.convention == rival for reading in guess.readings)

    @staticmethod
    def _is_dotted(guess: _Guess) -> bool:
        """Tell whether a column's values are like 192.168.100.200, which is as likely a name as a number."""
        example = guess.example[0] if guess.example else ""
        return guess.readings[0].convention == COMMA and example.count(POINT) > 1 and COMMA not in example

    def _choose(self, guess: _Guess, settled: set[str]) -> Reading | None:
        if guess.doubtful_year and not guess.declared:
            raise InputError(
                f"{guess.doubtful_year[0]} in the column {guess.name} may be in the 1900s or the 2000s. "
                f"Pass --type '{guess.name}=Past' if no date lies in the future, or --type '{guess.name}=Date' "
                "for the years 1970 to 2069.",
                guess.doubtful_year[1],
            )
        first = guess.readings[0]
        if len(guess.units) > 1 and not guess.declared:
            self._notes.append(f"{self.label}: {guess.name} stays text because it mixes {listed(sorted(guess.units))}.")
            return None
        if not (guess.units or guess.has_sure_number or guess.declared):
            return None
        example, place = guess.example or ("", None)
        if self._is_dotted(guess) and not guess.declared:
            return first if COMMA in self._given | settled else None
        if not self._is_ambiguous(guess) or not example or (first.usual and self._sure_point):
            return first
        known = settled & {first.convention, _RIVALS[first.convention]}
        if len(known) == 1:
            return next(reading for reading in guess.readings if reading.convention in known)
        is_english = guess.units and guess.units <= {"$", "£"}
        if (first.usual or is_english or (guess.units == {"%"} and not guess.has_comma)) and self._likely_point:
            return first
        if first.convention == POINT:
            doubt, remedy = "a fraction or thousands", "--decimal . or --decimal ,"
        else:
            doubt, remedy = "day/month or month/day", "--date-order DMY or --date-order MDY"
        raise InputError(
            f"{example} in the column {guess.name} may be {doubt}, and no other value tells. "
            f"Pass {remedy}, or keep it as written with --type '{guess.name}=String'.",
            place,
        )


def check_declared_columns(options: SheetOptions, names: Sequence[str]) -> None:
    for name in options.types:
        if name.lower() not in (known.lower() for known in names):
            raise InputError(f"--type names {name}, and the columns are {listed(names)}.{did_you_mean(name, names)}")
