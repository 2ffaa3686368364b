"""Weka's ARFF files, dense and sparse."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from xdmsql.errors import InputError, Place
from xdmsql.readers.files import File
from xdmsql.readers.sheet import Batch, Sheet, SheetOptions
from xdmsql.readers.text_files import text_lines
from xdmsql.readers.type_inference import DECLARED, INTEGER, POINT, READINGS, Reading
from xdmsql.schema.names import column_names

_QUOTED = r"""'(?>[^'\\]|\\.)*+'|"(?>[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_TOKEN = re.compile(rf"{_QUOTED}|[^,\s{{}}%'\"][^,\t{{}}%]*+|[{{}}%'\"]")
_SPARSE_TOKEN = re.compile(rf"{_QUOTED}|[^,\s{{}}%'\"][^,\s{{}}%]*+|[{{}}%'\"]")
_NEEDS_TOKENS = re.compile(r"""['"{}%\t]""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_BATCH_CELLS = 20_000
_NUMBERS = (
    INTEGER,
    next(reading for reading in READINGS if reading.type == "numeric"),
    Reading("numeric", r"[-+]?(?:\d{1,40}\.?\d{0,40}|\.\d{1,40})(?:e[-+]?\d{1,3})?", POINT),
)
_READINGS: dict[str, Sequence[Reading]] = {
    **dict.fromkeys(("numeric", "real", "integer"), _NUMBERS),
    "date": DECLARED["Date"],
    "string": (),
}


@dataclass(frozen=True)
class _Attribute:
    name: str
    readings: Sequence[Reading]
    zero: str  # its value where a sparse row leaves it out


@contextmanager
def read_arff(file: File, options: SheetOptions, notes: list[str]) -> Iterator[Sheet]:
    with text_lines(file, options.encoding, notes) as all_lines:
        lines = ((number, line) for number, line in enumerate(map(str.strip, all_lines), 1) if line and line[0] != "%")
        attributes = _header(lines, file.label)
        names = column_names(one.name for one in attributes)
        readings = {name: one.readings for name, one in zip(names, attributes, strict=True)}
        batches = _batches(lines, attributes, file.label)
        yield Sheet(file.label, names, batches, options, notes, own_readings=readings, sure_point=True)


def _header(lines: Iterator[tuple[int, str]], label: str) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for number, line in lines:
        if attributes and line.lower().startswith("@data"):
            return attributes
        if declared := _ATTRIBUTE.fullmatch(line):
            attributes.append(_attribute(_unquoted(declared[1]), declared[2], Place(label, number)))
        elif not line.lower().startswith("@relation"):
            raise InputError(f"{line[:40]!r} stands where ARFF has @attribute NAME TYPE.", Place(label, number))
    raise InputError("The file has no line @data, so it is not ARFF.", Place(label))


def _attribute(name: str, kind: str, place: Place) -> _Attribute:
    if kind.startswith("{"):  # its values are categories, even if they are digits
        first = next(iter(_TOKEN.findall(kind[1:])), "}")
        return _Attribute(name, (), "" if first == "}" else _unquoted(first))
    word = re.split(r"\W", kind.lower())[0]
    if word not in _READINGS:
        raise InputError(f"{name} has the type {kind[:40]!r}. Those read are numeric, string, date and {{a,b}}.", place)
    return _Attribute(name, _READINGS[word], "0" if _READINGS[word] is _NUMBERS else "")


def _batches(lines: Iterator[tuple[int, str]], attributes: Sequence[_Attribute], label: str) -> Iterator[Batch]:
    width, zeros = len(attributes), [one.zero for one in attributes]
    while piece := list(islice(lines, _BATCH_CELLS // width + 1)):
        numbers, texts = zip(*piece, strict=True)
        whole = ",".join(texts)
        if not _NEEDS_TOKENS.search(whole) and all(text.count(",") == width - 1 for text in texts):
            cells = list(map(str.strip, whole.split(","))) if " " in whole else whole.split(",")
            cells = ["" if cell == "?" else cell for cell in cells] if "?" in whole else cells
        else:
            cells = [cell for number, text in piece for cell in _row(text, zeros, label, number)]
        yield Batch([cells[column::width] for column in range(width)], numbers.__getitem__)


def _row(line: str, zeros: Sequence[str], label: str, number: int) -> list[str]:
    is_sparse = line.startswith("{")
    tokens = (_SPARSE_TOKEN if is_sparse else _TOKEN).findall(line)
    tokens = tokens[: tokens.index("%")] if "%" in tokens else tokens
    if is_sparse and tokens[-1] == "}":
        tokens = tokens[1:-1]
    if "{" in tokens or "}" in tokens or "'" in tokens or '"' in tokens:
        fault = "The row has a quote or a brace that is not closed, or a weight, which is not read. Mend it."
        raise InputError(fault, Place(label, number))
    values = [_unquoted(token) for token in tokens]
    if not is_sparse:
        if len(values) != len(zeros):
            fault = (
                f"The row has {len(values)} values, and there are {len(zeros)} attributes. Quote those with a comma."
            )
            raise InputError(fault, Place(label, number))
        return values
    row, places = list(zeros), values[::2]
    if len(values) % 2 or not all(re.fullmatch("[0-9]{1,9}", place) and int(place) < len(row) for place in places):
        raise InputError(f"A sparse row has pairs of an index below {len(row)} and a value.", Place(label, number))
    for place, value in zip(places, values[1::2], strict=True):
        row[int(place)] = value
    return row


def _unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return "" if (token := token.strip()) == "?" else token
    text = token[1:-1]
    return (re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), text) if "\\" in text else text).strip()
