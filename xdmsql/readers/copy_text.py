"""COPY's text format."""

from collections.abc import Iterable, Sequence

from xdmsql.steps import array_text

ESCAPES = {"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"}
# For text from XML, which cannot hold these: they stand for COPY's own marks until a whole batch is escaped in one go.
FIELD_END, ROW_END, NULL, _MEMBER_END = "\x01", "\x02", "\x03", "\x04"


def escaped(text: str) -> str:
    for character, escape in ESCAPES.items():
        text = text.replace(character, escape)
    return text


def copy_marked(rows: str) -> str:
    return escaped(rows).replace(FIELD_END, "\t").replace(ROW_END, "\n").replace(NULL, r"\N")


def marked_array(members: Sequence[str]) -> str:
    """Write one or more texts from XML as an array."""
    return array_text([_MEMBER_END.join(members)]).replace(_MEMBER_END, '","')


def copy_line(cells: Iterable[str | list[str | None] | None]) -> str:
    """Write one row for COPY. None is null, and a list is an array."""
    texts = (array_text(cell) if isinstance(cell, list) else cell for cell in cells)
    return "\t".join(r"\N" if text is None else escaped(text) for text in texts) + "\n"


def copy_columns(columns: Sequence[Sequence[str]]) -> str:
    """Write many rows at once, for a COPY in which the empty text is null, or in which nothing is."""
    # Text holds no NUL, so NUL can part the cells while all are escaped in one go.
    lines = list(map("\0".join, zip(*columns, strict=True)))
    whole = "".join(lines)
    if any(character in whole for character in ESCAPES):
        lines = list(map(escaped, lines))
    return "\n".join(lines).replace("\0", "\t") + "\n"
