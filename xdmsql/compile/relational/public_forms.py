"""The forms of SQL by which a model may say where its relations are. Anything else could run code of its own."""

import re
from functools import cache

from xdmsql.compile.relational.relations import Source
from xdmsql.compile.xpath.scalars import Text, trimmed
from xdmsql.steps import Sql

_NAME = r'(?:"(?>[^"]|"")++"|[^\W\d]\w*+)'
_TABLE = rf"{_NAME}(?:\.{_NAME})?"
_COLUMN = re.compile(rf"{_NAME}(?:::text|::numeric)?")
_TEXT = r"(?:'(?>[^'\\]|'')*+'|E'(?>[^'\\]|''|\\\\)*+')"
_ALIAS = r"e[0-9]*"


def only_reads(source: Source) -> bool:
    """Whether it is a table's name or an `ElementRelation.query`, with columns that are names."""
    return bool(_relation().fullmatch(source.table)) and all(map(_COLUMN.fullmatch, source.columns.values()))


@cache
def _relation() -> re.Pattern[str]:
    field = rf"{_ALIAS}\.(?:text|attributes ->> {_TEXT})"
    cleaned = field.join(map(re.escape, f"nullif({trimmed(Text(Sql('FIELD'))).code}, '')".split("FIELD")))
    ancestor = rf"coalesce\({_ALIAS}\.id(?:, {_ALIAS}\.id)*\)"
    value = rf"(?:e\.id|{ancestor}|{cleaned})::(?:text|bigint|numeric|timestamp) AS {_NAME}"
    link = rf"{_ALIAS}\.(?:id|parent)"
    join = rf" LEFT JOIN {_TABLE} {_ALIAS} ON {link} = {link} AND {_ALIAS}\.name = {_TEXT}"
    return re.compile(rf"{_TABLE}|\(SELECT {value}(?:, {value})* FROM {_TABLE} e(?:{join})* WHERE e\.name = {_TEXT}\)")
