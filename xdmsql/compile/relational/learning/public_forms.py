"""The forms of SQL by which a model may say where its relations are. Anything else could run code of its own."""

import re
from functools import cache

from xdmsql.compile.relational.element_joins import WALK_DOWN, WALK_UP
from xdmsql.compile.relational.relations import Source
from xdmsql.compile.relational.time.ledgers import ledger_source
from xdmsql.compile.xpath.scalars import Text, trimmed
from xdmsql.schema.respelling import only_respells
from xdmsql.steps import Sql

_NAME = r'(?:"(?>[^"]|"")++"|[^\W\d]\w*+)'
_TABLE = rf"{_NAME}(?:\.{_NAME})?"
_COLUMN = re.compile(rf"{_NAME}(?:::text|::numeric)?")
_TEXT = r"(?:'(?>[^'\\]|'')*+'|E'(?>[^'\\]|''|\\\\)*+')"
_ALIAS = r"e[0-9]*"


def only_reads(source: Source) -> bool:
    """Tell whether a source is a table's name, a respelled table or an `ElementRelation.query`, with plain columns.

    It may also be the different keys in one of those.
    """
    if ledger := ledger_source(source):
        is_relation = only_reads(ledger)
    else:
        is_relation = bool(_relation().fullmatch(source.table)) or only_respells(source.table)
    return is_relation and all(map(_COLUMN.fullmatch, source.columns.values()))


@cache
def _relation() -> re.Pattern[str]:
    walked = rf"below\.fields -> {_TEXT} (?:->> 0|-> 1 ->> {_TEXT})"
    field = rf"(?:{_ALIAS}\.(?:text|attributes ->> {_TEXT})|{walked})"
    cleaned = field.join(map(re.escape, f"nullif({trimmed(Text(Sql('FIELD'))).code}, '')".split("FIELD")))
    ancestor = rf"coalesce\({_ALIAS}\.id(?:, {_ALIAS}\.id)*\)|\(CASE above\.name WHEN {_TEXT} THEN above\.id END\)"
    value = rf"(?:e\.id|{ancestor}|{cleaned})::(?:text|bigint|numeric|timestamp) AS {_NAME}"
    link = rf"{_ALIAS}\.(?:id|parent)"
    join = rf" LEFT JOIN {_TABLE} {_ALIAS} ON {link} = {link} AND {_ALIAS}\.name = {_TEXT}"
    parts = {"elements": _TABLE, "element": _TEXT, "relations": rf"{_TEXT}(?:, {_TEXT})*"}
    for walk in (WALK_UP, WALK_DOWN):
        join += "|" + re.sub(r"\\{(\w+)\\}", lambda found: parts[found[1]], re.escape(f" LEFT JOIN {walk}"))
    return re.compile(rf"{_TABLE}|\(SELECT {value}(?:, {value})* FROM {_TABLE} e(?:{join})* WHERE e\.name = {_TEXT}\)")
