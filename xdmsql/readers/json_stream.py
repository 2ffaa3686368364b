"""Parsing JSON and JSON Lines a record at a time."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import IO, Any

from xdmsql.errors import InputError, LimitError, Place, XdmError
from xdmsql.readers.files import JSON_LINES, MAX_FIELD, File
from xdmsql.readers.text_files import opened_text
from xdmsql.readers.xml_stream import too_deep

_BLOCK = 2**18
_SPACE = re.compile("[ \t\r\n\ufeff]*")
_NEXT_OBJECT = re.compile(r',[ \t\r\n]*\{[ \t\r\n]*"[^"]*"')  # with its first name
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ESCAPE_NOT_IN_XML = re.compile(r"\\(?:[bf]|u(?:00[01]|[dD][89a-fA-F]|[fF]{3}))")


class JsonStream:
    """A text of JSON values, of which a reader takes an array's or an object's members as it needs them."""

    def __init__(self, file: File, text: IO[str], trims_zeros: bool) -> None:
        """Start reading. Numbers come as text, and NaN, which Python and pandas write, as None."""
        self._decode = json.JSONDecoder(
            parse_float=_without_trailing_zeros if trims_zeros else str,
            parse_int=str,
            parse_constant=lambda word: None if word == "NaN" else word,
        ).raw_decode
        self.label = file.label
        self.has_replaced = False  # a character that XML cannot hold
        self._text, self._is_lines = text, file.ending in JSON_LINES
        self._buffer, self._at, self._line, self._ended, self._needs_cleaning = "", 0, 1, False, False
        if not self.peek():
            raise InputError("The file is empty.", Place(self.label))

    def records(self) -> Iterator[Any] | None:
        """Give the members of the file's one array, or its values if it has several. One object has no records."""
        if (self._is_lines and self.peek() != "[") or self._has_second_value() or self.peek() not in "[{":
            return self._values()
        return chain(self.members(), self.end()) if self.peek() == "[" else None

    def members(self) -> Iterator[Any]:
        """Read the array that stands next."""
        self._take("[")
        if self.peek() != "]":
            yield from self._next_values(",")
            while self.peek() == ",":
                self._at += 1
                yield from self._next_values(",")
        self._take("]", "a comma or ]")

    def pairs(self) -> Iterator[tuple[str, Any]]:
        """Read the object that stands next. Arrays and objects in it come as iterators, which must be read in turn."""
        self._take("{")
        is_first = True
        while self.peek() != "}":
            if not is_first:
                self._take(",", "a comma or }")
            if self.peek() != '"':
                raise self._fault("a name in double quotes is expected", self._at)
            name, is_first = self._value(), False
            self._take(":")
            start = self.peek()
            yield name, self.members() if start == "[" else StreamedObject(self) if start == "{" else self._value()
        self._at += 1

    def end(self) -> Iterator[Any]:
        if self.peek():
            raise self._fault("more follows the end. If each line is a record, end the name in .jsonl", self._at)
        yield from ()

    def peek(self) -> str:
        """Skip white space, and give the next character, or nothing at the end."""
        while True:
            self._at = _SPACE.match(self._buffer, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._buffer) or not self._read_more():
                return self._buffer[self._at : self._at + 1]

    def _values(self) -> Iterator[Any]:
        while self.peek():
            yield from self._next_values("")

    def _next_values(self, separator: str) -> list[Any]:
        """Read one value, and those after it that lie whole in the buffer. Loading spends its time here."""
        values, scan = [self._value()], self._decode
        if separator and not self._needs_cleaning:
            values += self._objects_at_once()
        buffer, at, safe = self._buffer, self._at, len(self._buffer) - 400
        gap = re.compile(f"[ \t\r\n]*{separator}[ \t\r\n]*").match
        try:
            while not self._needs_cleaning and (found := gap(buffer, at)):
                value, end = scan(buffer, found.end())
                if end > safe:  # a number may go on in the next block
                    break
                values.append(value)
                at = end
        except (json.JSONDecodeError, RecursionError):
            pass  # `_value` meets it next
        self._at = at
        return values

    def _objects_at_once(self) -> list[Any]:
        """Read in one call an array's next objects, up to the buffer's last one that starts as they do.

        If that start lies in a string or deeper down, the text before it is no array, and nothing is read.
        """
        start = _NEXT_OBJECT.match(self._buffer, self._at)
        if not start or (last := self._buffer.rfind(start[0])) == self._at:
            return []
        try:
            values, end = self._decode("[" + self._buffer[self._at + 1 : last] + "]")
        except (json.JSONDecodeError, RecursionError):
            return []
        self._at += end - 1
        return list(values)

    def _value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = self._decode(self._buffer, self._at)
                if self._ended or end + 3 < len(self._buffer):  # 1e+5 may have been cut anywhere
                    self._at = end
                    return self._cleaned(value) if self._needs_cleaning else value
            except json.JSONDecodeError as error:
                is_cut = error.pos + 12 > len(self._buffer) or error.msg.startswith("Unterminated")
                if self._ended or not is_cut:
                    raise self._fault(
                        error.msg.lower().removesuffix(" at").removesuffix(" starting"), error.pos
                    ) from None
            except RecursionError:
                raise too_deep(Place(self.label)) from None
            if len(self._buffer) - self._at > MAX_FIELD:
                raise LimitError(f"A record is longer than {MAX_FIELD:,} characters. Split it.", self._place(self._at))
            self._read_more()

    def _has_second_value(self) -> bool:
        """Tell whether another value follows the first, if that lies within the first block."""
        try:
            _, end = self._decode(self._buffer, self._at)
        except (json.JSONDecodeError, RecursionError):
            return False
        return self._buffer[end:].lstrip()[:1] in ("{", "[")

    def _read_more(self) -> bool:
        self._line += self._buffer.count("\n", 0, self._at)
        rest = self._buffer[self._at :]
        more = self._text.read(max(_BLOCK, len(rest)))
        self._buffer, self._at, self._ended = rest + more, 0, not more
        self._look_for_escapes()
        return bool(more)

    def _look_for_escapes(self) -> None:
        text = self._buffer
        self._needs_cleaning = bool(_ESCAPE_NOT_IN_XML.search(text)) or "\ufffe" in text or "\uffff" in text

    def _cleaned(self, value: Any) -> Any:
        if isinstance(value, str):
            text = _NOT_IN_XML.sub("\ufffd", value)
            self.has_replaced |= text != value
            return text
        if isinstance(value, dict):
            return dict(zip(map(self._cleaned, value), map(self._cleaned, value.values()), strict=True))
        return list(map(self._cleaned, value)) if isinstance(value, list) else value

    def _take(self, mark: str, wanted: str = "") -> None:
        if self.peek() != mark:
            raise self._fault(f"{wanted or mark} is expected", self._at)
        self._at += 1

    def _place(self, at: int) -> Place:
        return Place(self.label, self._line + self._buffer.count("\n", 0, at))

    def _fault(self, cause: str, at: int) -> XdmError:
        found = repr(self._buffer[at : at + 20]) if at < len(self._buffer) else "the end of the file"
        return InputError(f"Not JSON at {found}: {cause}. Mend the file there.", self._place(at))


class StreamedObject:
    """An object whose members are parsed as they are asked for."""

    def __init__(self, stream: JsonStream) -> None:
        self.items = stream.pairs


@contextmanager
def read_json(file: File, encoding: str | None, notes: list[str], *, trims_zeros: bool = False) -> Iterator[JsonStream]:
    # JSON is UTF-8 by its standard, so only PowerShell's UTF-16 is worth looking for.
    with opened_text(file, encoding or (None if b"\0" in file.head(4) else "utf-8"), notes) as text:
        stream = JsonStream(file, text, trims_zeros)
        yield stream
    if stream.has_replaced:
        notes.append(f"{file.label}: control characters, which XML cannot hold, were replaced by U+FFFD.")


def _without_trailing_zeros(number: str) -> str:
    return number if number[-1] != "0" or "e" in number or "E" in number else number.rstrip("0").rstrip(".")
