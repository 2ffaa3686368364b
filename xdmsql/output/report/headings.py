"""Giving columns their own headings back, where a result has their names in XML: Amount ($) for Amount____."""

import json
import re
from collections.abc import Iterable

from xdmsql.language.statement import XmlElement
from xdmsql.results.drawing.markup import visible
from xdmsql.schema.layout import TabularLayout
from xdmsql.schema.state import ItemVersion


class Headings:
    """The headings of the sources' columns that lost more than spaces. A value is unlikely to have such a name."""

    def __init__(self, lineage: Iterable[ItemVersion]) -> None:
        layouts = (item.layout for item in lineage if not item.derivation)
        tables = (table for layout in layouts if isinstance(layout, TabularLayout) for table in layout.tables)
        pairs = (pair for table in tables for pair in table.row.attributes.items())
        self._by_name = {name: heading for name, heading in pairs if heading and name != heading.replace(" ", "_")}
        self._names = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, sorted(self._by_name, reverse=True)))})(?!\w)")

    def restored(self, text: str) -> str:
        return self._names.sub(lambda name: visible(self._by_name[name[0]]), text) if self._by_name else text

    def restore_in(self, picture: XmlElement) -> None:
        for element in picture.iter() if self._by_name else ():
            element.text = element.text and self.restored(element.text)
            element.tail = element.tail and self.restored(element.tail)
            if selection := element.get("data-select"):
                table, where = json.loads(selection)
                where = {name: self.restored(one) if isinstance(one, str) else one for name, one in where.items()}
                element.set("data-select", json.dumps([table, where]))
