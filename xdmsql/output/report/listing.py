"""Rows on the page: the first as a table, and all as compact JSON, from which the script draws."""

import json
import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from xdmsql.compile.summaries import MEMBER_SEPARATOR
from xdmsql.language.statement import XmlElement
from xdmsql.results.drawing.markup import embedded, number, scrolling, tag, visible

ROWS_WITHOUT_SCRIPT = 100

_LONG_TEXT = 24  # characters, above which a cell wraps
_FEW_COLUMNS, _COLUMNS_ON_PAPER = 3, 10


@dataclass(frozen=True)
class Listing:
    label: str
    names: Sequence[str]
    rows: Sequence[Sequence[Any]]
    table: str | None = None  # the item's table, in which its pictures select
    numeric: Collection[str] = ()
    menus: Collection[str] = ()  # columns whose values the filter offers
    descending: str | None = None
    total: int = 0  # of the rows, with those that are not here
    choice: str = "the first"  # how the rows were chosen, if some are not here

    def drawn(self, *, with_script: bool) -> XmlElement:
        shown = self.rows[:ROWS_WITHOUT_SCRIPT]
        body = (tag("tr", map(_cell, self.names, row)) for row in shown)
        style = "rows" + (" stacking" if len(self.names) > _FEW_COLUMNS else "")
        style += " many" if len(self.names) > _COLUMNS_ON_PAPER else ""
        table = tag("table", tag("thead", tag("tr", map(self._header, self.names))), tag("tbody", body), class_=style)
        caption = self._part
        if len(shown) < len(self.rows):
            caption = f"The first {len(shown)} of {len(self.rows):,} rows. A browser with scripts shows all. {caption}"
        return tag(
            "div",
            tag("p", caption.strip(), class_="caption", role="status"),
            scrolling(self.label, table),
            tag("script", self._json(), type="application/json") if with_script else None,
            class_="listing",
            data_table=self.table,
        )

    @property
    def _part(self) -> str:
        is_whole = len(self.rows) >= self.total
        return "" if is_whole else f"This page has only {len(self.rows):,} of {self.total:,} rows: {self.choice}."

    def _header(self, name: str) -> XmlElement:
        return tag(
            "th",
            name,
            scope="col",
            class_="n" if name in self.numeric else None,
            aria_sort="descending" if name == self.descending else None,
            data_choice=name in self.menus or None,
        )

    def _json(self) -> str:
        columns = [
            {"cells": [*map(_number, cells)]} if name in self.numeric else _texts(cells)
            for name, *cells in zip(self.names, *self.rows, strict=True)
        ]
        content = {"columns": columns, "part": self._part, "separator": MEMBER_SEPARATOR, "longText": _LONG_TEXT}
        # With no < in it, no text can end the element.
        return json.dumps(content, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def _texts(cells: Iterable[str | None]) -> dict[str, Any]:
    """Write each distinct member once, and each cell as the numbers of its members."""
    places: dict[str, int] = {}
    members = (cell.split(MEMBER_SEPARATOR) if cell else [] for cell in cells)
    numbered = [[places.setdefault(member, len(places)) for member in cell] for cell in members]
    return {"members": [*map(visible, places)], "cells": numbered}


def _number(value: Any) -> float | str | None:
    """Give a number for the script to round, or as text one that it is to show as it is."""
    if isinstance(value, float):
        return embedded(value) if math.isfinite(value) else number(value)
    return None if value is None else str(value)


def _cell(name: str, value: Any) -> XmlElement:
    if value is None or isinstance(value, str):
        return tag("td", value, class_="long" if len(value or "") > _LONG_TEXT else None, data_label=name)
    return tag("td", number(value) if isinstance(value, float) else str(value), class_="n", data_label=name)
