"""How one statement is to read attached tables, and what it has read of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from xdmsql.postgres.connection import Connection
from xdmsql.schema.layout import Attachment, Layout, Table
from xdmsql.schema.live_marks import Mark, take_marks
from xdmsql.schema.state import ItemVersion
from xdmsql.steps import Relation


@dataclass
class LiveReads:
    """The state of one statement's reading of attached tables, which all its contexts share."""

    earlier_marks: Mapping[Attachment, Mark] = field(default_factory=dict)  # of a moment that it shares
    whole_copies: Mapping[ItemVersion, Layout] = field(default_factory=dict)  # to read in place of attached items
    must_copy: bool = False  # what it selects, and run its steps on that
    marks: dict[Attachment, Mark] = field(default_factory=dict)  # of what it has read
    own_copies: list[Relation] = field(default_factory=list)

    def mark(self, connection: Connection, tables: Iterable[Table]) -> None:
        """Note how tables stand before they are first read."""
        attached = (table.source for table in tables if isinstance(table.source, Attachment))
        sources = {Attachment(source.relations, source.query): None for source in attached}  # as their items have them
        self.marks |= {source: self.earlier_marks[source] for source in sources if source in self.earlier_marks}
        self.marks |= take_marks(connection, [source for source in sources if source not in self.marks])
