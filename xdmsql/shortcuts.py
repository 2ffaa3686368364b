"""The everyday statements, written from keyword arguments."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lxml import etree

from xdmsql.binding.references import summary_of
from xdmsql.compile.xpath.names import local_part
from xdmsql.documents import statement_from
from xdmsql.errors import InputError, listed, located
from xdmsql.language.statement import Statement, XmlElement, set_attribute, set_text
from xdmsql.language.values import ItemName
from xdmsql.language.xpath import AxisStep, Expression, NameTest, Path, quoted
from xdmsql.language.xpath_parser import parse_xpath
from xdmsql.schema.layout import TABLES, Layout, ReferenceLayout, TabularLayout
from xdmsql.schema.names import xml_name
from xdmsql.schema.nodes import ELEMENT, ROOT_PATH, Paths

Threshold = float | str
Fields = str | Sequence[str]

_LOOKS_LIKE_XPATH = re.compile(r"[@/\[(|*']|^\.+$|::")


@dataclass(frozen=True)
class Source:
    name: str  # as the user wrote it, perhaps with a version
    layout: Layout


def rules_statement(
    source: Source,
    *,
    group: str | None = None,
    item: Fields = (),
    body: Fields = (),
    head: Fields = (),
    unit: str | None = None,
    where: str | None = None,
    support: Threshold | None = None,
    count: int | None = None,
    confidence: Threshold = 0.5,
    lift: Threshold | None = None,
    min_body: int | None = None,
    max_body: int | str | None = None,
    min_head: int | None = None,
    max_head: int | str | None = None,
    name: str | None = None,
) -> Statement:
    units = _Units(source, unit, group, [*_listed(item), *_listed(body), *_listed(head)])
    statement = units.statement("MINE-RULE", where)
    schema = _add(statement, "RULE-SCHEMA")
    units.add_schema(schema, "BODY-SCHEMA", _listed(body) or _listed(item), min_body, max_body)
    units.add_schema(schema, "HEAD-SCHEMA", _listed(head) or _listed(item), min_head, max_head)
    measures = _measures(statement, support, count)
    _add(measures, "CONFIDENCE", threshold=confidence)
    if lift is not None:
        _add(measures, "LIFT", threshold=lift)
    _add(statement, "OUTPUT", Type="RULE-SET", Name=name or _default_name(source, "rules"))
    return statement_from(statement, None, None)


def itemsets_statement(
    source: Source,
    *,
    group: str | None = None,
    item: Fields = (),
    unit: str | None = None,
    where: str | None = None,
    support: Threshold | None = None,
    count: int | None = None,
    min_size: int | None = None,
    max_size: int | str | None = None,
    name: str | None = None,
) -> Statement:
    units = _Units(source, unit, group, _listed(item))
    statement = units.statement("MINE-ITEMSETS", where)
    units.add_schema(statement, "ITEMSET-SCHEMA", _listed(item), min_size, max_size)
    _measures(statement, support, count)
    _add(statement, "OUTPUT", Type="ITEMSETS", Name=name or _default_name(source, "itemsets"))
    return statement_from(statement, None, None)


def atomsets_statement(
    source: Source,
    *,
    key: str,
    support: Threshold | None = None,
    count: int | None = None,
    confidence: Threshold | None = None,
    lift: Threshold | None = None,
    mode: Fields = (),
    background: str | None = None,
    ignore: Fields = (),
    max_literals: int | None = None,
    max_conditions: int | None = None,
    identity: bool = False,
    name: str | None = None,
) -> Statement:
    statement = etree.Element("MINE-RELATIONAL-RULE")
    _add(statement, "SOURCE", item=source.name)
    tables = [table.name for table in source.layout.tables] if isinstance(source.layout, TabularLayout) else []
    relation, _, column = key.rpartition(".") if "." in key and key not in tables else (key, "", "")
    _add(statement, "KEY", relation=relation, column=column or None)
    if background:
        set_text(_add(statement, "BACKGROUND"), background)
    limits = {"max-literals": max_literals, "max-conditions": max_conditions, "identity": "YES" if identity else None}
    bias = _add(statement, "BIAS", **limits)
    for ignored in _listed(ignore):
        _add(bias, "IGNORE", column=ignored)
    for text in _listed(mode):
        set_text(_add(bias, "MODE"), text)
    measures = _measures(statement, support, count)
    for measure, threshold in (("CONFIDENCE", confidence), ("LIFT", lift)):
        if threshold is not None:
            _add(measures, measure, threshold=threshold)
    kind, default = ("RULE-SET", "rules") if len(measures) > 1 else ("ATOMSETS", "atomsets")
    _add(statement, "OUTPUT", Type=kind, Name=name or _default_name(source, default))
    return statement_from(statement, None, None)


def selection_statement(
    source: Source,
    *,
    name: str,
    unit: str | None = None,
    where: str | None = None,
    sample: Threshold | None = None,
    count: int | None = None,
    test: Threshold | None = None,
    test_name: str | None = None,
    stratify: str | None = None,
    seed: int | None = None,
) -> Statement:
    units = _Units(source, unit, None, _listed(stratify or ()))
    statement = etree.Element("SELECT-DATA")
    _add(statement, "SOURCE", item=source.name)
    _add(statement, "DATA-UNIT", select=units.path, where=where)
    if sample is not None or count is not None:
        _add(statement, "SAMPLE", share=sample, count=count)
    if test is not None or test_name:
        _add(statement, "SPLIT", test=test, Name=test_name or f"{name}_test")
    if stratify or seed is not None:
        _add(statement, "DRAW", seed=seed, stratify=stratify and units.field(stratify))
    _add(statement, "OUTPUT", Name=name)
    return statement_from(statement, None, None)


STATEMENTS: dict[str, Callable[..., Statement]] = {
    "rules": rules_statement,
    "itemsets": itemsets_statement,
    "atomsets": atomsets_statement,
    "select": selection_statement,
}


class _Units:
    """The elements that a shortcut works on, and the paths to their fields."""

    def __init__(self, source: Source, unit: str | None, group: str | None, fields: Sequence[str]) -> None:
        if isinstance(source.layout, ReferenceLayout):
            raise InputError(f"'{source.name}' is only a reference, without content. Load or attach it again.")
        self._source = source
        self._summary = summary_of(source.layout)
        self._elements = self._summary.of_kind(ELEMENT)
        self._root = self._summary.children(frozenset([ROOT_PATH])) & self._elements
        self._group = group
        self.path, self._paths = self._given(unit) if unit else self._inferred([*_listed(group or ()), *fields])
        if not fields and not group and self._find("basket", self._paths) and self._find("item", self._paths):
            self._group = "basket"

    def statement(self, operator: str, where: str | None) -> XmlElement:
        statement = etree.Element(operator)
        _add(statement, "SOURCE", item=self._source.name)
        select = self.path
        if where:
            _check(where, "--where")
            select = f"({select})[{where}]" if "|" in select or select.endswith(".") else f"{select}[{where}]"
        _add(statement, "GROUPING", **{"select": select, "common-value": self._group and self.field(self._group)})
        return statement

    def add_schema(self, parent: XmlElement, tag: str, fields: Sequence[str], least: object, most: object) -> None:
        schema = _add(parent, tag)
        if not fields and not self._find("item", self._paths):
            raise InputError(
                f"Say what the items are with --item. '{self._source.name}' has {listed(self._fields(self._paths))}."
            )
        for path in map(self.field, fields or ["item"]):
            _add(schema, "RULE-ELEMENT", name=None if path == "@*" else _element_name(path), select=path)
        if least is not None or most is not None:
            _add(schema, "CARD", min=least, max=most)

    def field(self, text: str) -> str:
        """A column, attribute or child by its name in any letter case, or else XPath as it stands."""
        if found := self._find(text, self._paths) or self._find_nearby(text):
            return found
        is_element = any(self._summary.paths[path].name == text for path in self._elements)
        return text if is_element or _LOOKS_LIKE_XPATH.search(text) else f"@{xml_name(text)}"

    def _fields(self, paths: Paths) -> list[str]:
        attributes = [f"@{local_part(name)}" for name in self._summary.attribute_names(paths)]
        return [*attributes, *self._names(self._summary.children(paths) & self._elements)]

    def _find(self, text: str, paths: Paths) -> str | None:
        fields, wanted = self._fields(paths), xml_name(text.strip().removeprefix("@"))
        fields = [field for field in fields if field.startswith("@")] if text.startswith("@") else fields
        exact = [field for field in fields if field.removeprefix("@") == wanted]
        return next(
            iter(exact or (field for field in fields if field.removeprefix("@").lower() == wanted.lower())), None
        )

    def _find_nearby(self, text: str) -> str | None:
        """A field of elements within the units, such as an order's lines, or else of those around them."""
        if _LOOKS_LIKE_XPATH.search(text.removeprefix("@")):
            return None
        within, around = self._summary.descendants(self._paths), self._summary.ancestors(self._paths)
        for axis, paths in ((".//", within), ("ancestor::", around)):
            fields = ((path, self._find(text, frozenset([path]))) for path in sorted(paths & self._elements))
            found = list(dict.fromkeys(f"{axis}{self._summary.paths[p].name}/{field}" for p, field in fields if field))
            if len(found) > 1:
                raise InputError(f"{text} may be {listed(found)}. Write the one you mean.")
            if found:
                return found[0]
        return None

    def _names(self, paths: Paths) -> list[str]:
        return list(dict.fromkeys(self._summary.paths[path].name for path in sorted(paths)))

    def _given(self, unit: str) -> tuple[str, Paths]:
        layout = self._source.layout
        if isinstance(layout, TabularLayout) and layout.kind == TABLES:
            holders = sorted(self._summary.children(self._root))
            for table, holder in zip(layout.tables, holders, strict=True):
                if table.name.lower() == unit.lower():
                    return f"TABLE[@Name={quoted(table.name)}]/ROW", self._summary.children(frozenset([holder]))
        match _check(unit, "--unit"):
            case Path(_, (*_, AxisStep(_, NameTest(str(name))))):
                named = frozenset(path for path in self._elements if self._summary.paths[path].name == name)
                return (self._path_to(named) if named and unit == name else unit), named
        return unit, self._elements

    def _inferred(self, fields: Sequence[str]) -> tuple[str, Paths]:
        """The elements that have all the named fields, or else the root's children."""
        names = [field for field in fields if not _LOOKS_LIKE_XPATH.search(field.removeprefix("@"))]
        holders = frozenset(
            path for path in self._elements if names and all(self._find(name, frozenset([path])) for name in names)
        )
        holders = holders or self._summary.children(self._root) & self._elements
        layout = self._source.layout
        if isinstance(layout, TabularLayout) and layout.kind == TABLES:
            rows = [min(self._summary.children(frozenset([t]))) for t in sorted(self._summary.children(self._root))]
            fitting = [table.name for table, row in zip(layout.tables, rows, strict=True) if row in holders]
            if len(fitting) == 1:
                return self._given(fitting[0])
            tables = fitting or [table.name for table in layout.tables]
            raise InputError(f"Say which table with --unit: {listed(tables)}.")
        if len(self._names(holders)) > 1:
            raise InputError(f"Say which elements with --unit: {listed(self._names(holders))}.")
        return (self._path_to(holders) if holders else "*"), holders

    def _path_to(self, paths: Paths) -> str:
        (name,) = self._names(paths)
        return "." if paths <= self._root else name if self._summary.parents(paths) <= self._root else f".//{name}"


def _check(text: str, option: str) -> Expression:
    with located(None, f'{option} "{text}"'):
        return parse_xpath(text)


def _element_name(path: str) -> str:
    """The last name that the path selects."""
    match _check(path, "--item"):
        case Path(_, steps):
            names = [step.test.local for step in steps if isinstance(step.test, NameTest) and step.test.local]
            return names[-1] if names else "item"
    return re.sub(r"\W+", "_", path).strip("_") or "item"


def _measures(statement: XmlElement, support: Threshold | None, count: int | None) -> XmlElement:
    if (support is None) == (count is None):
        raise InputError("Give either --support, a share such as 0.01 or 1%, or --count, a number of groups.")
    measures = _add(statement, "MEASURES")
    _add(measures, "SUPPORT", threshold=support, count=count)
    return measures


def _default_name(source: Source, result: str) -> str:
    return f"{ItemName.parse(source.name).name}_{result}"


def _listed(fields: Fields) -> list[str]:
    return [fields] if isinstance(fields, str) else list(fields)


def _add(parent: XmlElement, tag: str, /, **attributes: object) -> XmlElement:
    element = etree.SubElement(parent, tag)
    for name, value in attributes.items():
        if value is not None:
            set_attribute(element, name, str(value))
    return element
