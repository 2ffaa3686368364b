"""COPY's text format."""

from collections.abc import Iterable, Sequence

from xdmsql.steps import array_text

_ESCAPES = {"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"}


def escaped(text: str) -> str:
    for character, escape in _ESCAPES.items():
        text = text.replace(character, escape)
    return text


def copy_line(cells: Iterable[str | list[str | None] | None]) -> str:
    """None is null, and a list is an array."""
    texts = (array_text(cell) if isinstance(cell, list) else cell for cell in cells)
    return "\t".join(r"\N" if text is None else escaped(text) for text in texts) + "\n"


def copy_columns(columns: Sequence[Sequence[str]]) -> str:
    """Many rows at once, for a COPY in which the empty text is null."""
    rows = len(columns[0])
    text = "\n".join(map("\t".join, zip(*columns, strict=True))) + "\n"
    if "\\" in text or "\r" in text or text.count("\n") != rows or text.count("\t") != rows * (len(columns) - 1):
        # Text holds no NUL, so NUL can part the cells of a column while all are escaped in one go.
        safe = [escaped("\0".join(column)).split("\0") for column in columns]
        return "\n".join(map("\t".join, zip(*safe, strict=True))) + "\n"
    return text
