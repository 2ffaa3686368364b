"""What names units in a result, and the steps that tell whether a value can."""

from collections.abc import Iterable, Sequence

from xdmsql.compile.selection import Selection
from xdmsql.compile.units.fields import field_at, is_plain, last_name
from xdmsql.compile.units.tree_units import file_around, folder_frames, own_attribute, type_of
from xdmsql.compile.units.unit_order import key_path
from xdmsql.compile.xpath.scalars import as_key
from xdmsql.language.statement import Clause
from xdmsql.language.xpath import Call, Constant, XPath
from xdmsql.language.xpath_parser import parse_xpath
from xdmsql.schema.layout import INTEGER_TYPES, NUMBER_TYPES, TIMESTAMP_TYPES
from xdmsql.steps import Sql, Step, joined, sql

POSITION = "position()"
BY_POSITION = XPath(Call("position"))

_WITHOUT_COMMAS = (*NUMBER_TYPES, *TIMESTAMP_TYPES, "date", "boolean", "uuid")
_NUMBER = r"^\s*[-+]?([0-9]{1,100}\.?[0-9]{0,100}|\.[0-9]{1,100})([eE][-+]?[0-9]{1,3})?\s*$"


def own_name(selection: Selection) -> XPath | None:
    """Find the path to the units' primary key of one column, or to their file."""
    summary = selection.navigator.summary
    return key_path(selection) or file_around(summary, selection.units.node.paths, folder_frames(summary))


def name_path(statement: Clause, unit: Clause, selection: Selection) -> XPath | None:
    """Choose the unit's `id`, else UNIT-NAME's path, else its own name. With none, units go by their position."""
    found = statement.find("UNIT-NAME")
    path: XPath | None = unit.get("id") or (found["select"] if found else own_name(selection))
    return None if path == BY_POSITION else path


def composite(paths: Sequence[str]) -> str:
    """Write the XPath of a key from those of its columns."""
    return "concat({})".format(", ',', ".join(paths)) if len(paths) > 1 else paths[0]


def key_parts(path: XPath) -> list[XPath]:
    """Split a `composite` key into its columns. Any other path is its own only part."""
    match path.tree:
        case Call("concat", parts) if len(parts) % 2 and set(parts[1::2]) == {Constant(",")}:
            return [XPath(part, path.subject, path.place) for part in parts[::2]]
    return [path]


def key_text(path: XPath) -> str | None:
    """Write a path as text, if it is a key's column, several of them, or the position."""
    if path == BY_POSITION:
        return POSITION
    if len(parts := key_parts(path)) > 1:
        texts = [text for part in parts if (text := key_text(part))]
        return composite(texts) if len(texts) == len(parts) else None
    if name := own_attribute(path.tree):
        return f"@{name}"
    return last_name(path) if is_plain(path) else None


def parsed_key(text: str) -> XPath:
    return XPath(parse_xpath(text))


def unit_name(selection: Selection, path: XPath) -> tuple[Sql, str]:
    """Compile a unit's name, and give its type. A composite key's is what concat_ws gives in the user's own SQL."""
    parts = [_typed(selection, part) for part in key_parts(path)]
    if len(parts) == 1:
        return parts[0]
    values = joined(", ", (value for value, _ in parts))
    return sql("CASE WHEN num_nulls({values}) = 0 THEN concat_ws(',', {values}) END", values=values), "text"


def _typed(selection: Selection, path: XPath) -> tuple[Sql, str]:
    """Compile one column of a key, which keeps its type also where the rows are read as nodes."""
    field = field_at(selection, "unit", path)
    value, kind = field.shown
    if not field.native and (text := selection.first_text(path)).is_verbatim:
        value = as_key(text)
    if kind == "text" and (kind := type_of(selection, path)) != "text":
        return sql("({value})::{type}", value=value, type=Sql(kind)), kind
    return value, kind


def as_number(name: Sql, kind: str) -> Sql:
    """Write a name as text in which 1 and 1.0 are alike. It is null where the name is no number."""
    if kind in INTEGER_TYPES:
        return sql("({name})::text", name=name)
    template = """CASE WHEN ({name})::text COLLATE "C" ~ {number} THEN trim_scale(({name})::text::numeric)::text END"""
    return sql(template, name=name, number=_NUMBER)


def name_counts(rows: Sql, column: Sql, kind: str) -> Step:
    """Count the units, those that lack the name, and the different names, and find one that repeats."""
    name = column if kind in NUMBER_TYPES else sql("""nullif({name}::text, '') COLLATE "C" """, name=column)
    return Step(
        "name_counts",
        """
        SELECT coalesce(sum(count), 0)::bigint, coalesce(sum(count) FILTER (WHERE name IS NULL), 0)::bigint,
               count(name), min(name::text) FILTER (WHERE count > 1)
        FROM (SELECT {name} AS name, count(*) FROM ({rows}) unit GROUP BY 1) named
        """,
        name=name,
        rows=rows,
    ).kept()


def may_be_ambiguous(types: Iterable[str]) -> bool:
    """Tell whether two keys with columns of these types could have one name, as ('a,b', 'c') and ('a', 'b,c') do."""
    return sum(kind not in _WITHOUT_COMMAS for kind in types) > 1


def ambiguous_name(rows: Sql, column: Sql, parts: int) -> Step:
    """Find a name that several units of a composite key share. Only one with a comma within a part can be that."""
    query = """
        SELECT {name} COLLATE "C" FROM ({rows}) unit WHERE {name} COLLATE "C" LIKE {commas}
        GROUP BY 1 HAVING count(*) > 1 ORDER BY 1 LIMIT 1
        """
    return Step("ambiguous_name", query, name=column, rows=rows, commas="%," * parts + "%").kept()


def distinct_at_first(rows: Sql, columns: Sequence[Sql], first: int, longest: int) -> Step:
    """List the places of the columns in which the first units all have different, short values."""
    return Step(
        "distinct_at_first",
        """
        SELECT place - 1
        FROM (SELECT ARRAY[{values}] AS cells FROM ({rows}) unit LIMIT {first}) unit,
             unnest(cells) WITH ORDINALITY cell (value, place)
        GROUP BY place HAVING count(DISTINCT value) = count(*) AND max(length(value)) <= {longest} ORDER BY place
        """,
        values=joined(", ", (sql('{column}::text COLLATE "C"', column=column) for column in columns)),
        rows=rows,
        first=first,
        longest=longest,
    )


def fills_range(rows: Sql, column: Sql) -> Step:
    """Tell whether whole numbers that all differ follow each other without a gap, as row numbers do."""
    template = "SELECT max({column})::numeric - min({column}) + 1 = count(*) FROM ({rows}) unit"
    return Step("fills_range", template, column=column, rows=rows).kept()


def has_words(rows: Sql, column: Sql) -> Step:
    """Tell whether most values are no numbers, unlike those of a column of amounts with a few remarks."""
    template = (
        """SELECT 2 * count(*) FILTER (WHERE {column}::text COLLATE "C" !~ {amount}) > count(*) FROM ({rows}) unit"""
    )
    return Step("has_words", template, column=column, amount=r"^\W*[1-9][0-9]*([.,][0-9]+)*\W*$", rows=rows).kept()


def unique_indexes(schema: str, relation: str) -> Step:
    """List the columns of each index that is unique over a whole table or materialized view, narrowest first."""
    return Step(
        "unique_indexes",
        """
        SELECT ARRAY(SELECT attname::text FROM unnest(indkey::smallint[]) WITH ORDINALITY key (number, place)
                     JOIN pg_attribute ON attrelid = indrelid AND attnum = number
                     WHERE place <= indnkeyatts ORDER BY place)
        FROM pg_index JOIN pg_class ON pg_class.oid = indrelid JOIN pg_namespace ON pg_namespace.oid = relnamespace
        WHERE nspname = {schema} AND relname = {relation} AND indisunique AND indpred IS NULL AND indexprs IS NULL
        ORDER BY indnkeyatts, indexrelid
        """,
        schema=schema,
        relation=relation,
    )
