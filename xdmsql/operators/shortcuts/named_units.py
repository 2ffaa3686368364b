"""Finding the elements and fields that a user names."""

import re
from collections.abc import Sequence

from xdmsql.compile.shapes import Shape, summary_of
from xdmsql.compile.xpath.names import local_part
from xdmsql.errors import InputError, listed
from xdmsql.language.options import Texts
from xdmsql.language.xpath import AxisStep, NameTest, Path, quoted
from xdmsql.operators.document_nodes import sampled_summary
from xdmsql.operators.shortcuts.draft import Source, as_list, checked_xpath
from xdmsql.schema.layout import TABLES, ReferenceLayout, TabularLayout
from xdmsql.schema.names import xml_name
from xdmsql.schema.nodes import ELEMENT, ROOT_PATH, Paths

_LOOKS_LIKE_XPATH = re.compile(r"[@/\[(|*']|^\.+$|::")
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|[\[\]]|(?<![\w@/:.$-])(@?[^\W\d][\w.-]*+)(?![/:]|\s*[(\[])""")
_OPERATORS = ("and", "or", "div", "mod")


class Units:
    """The elements that a shortcut works on, and the paths to their fields."""

    def __init__(self, source: Source, unit: str | None, group: str | None, fields: Sequence[str]) -> None:
        if isinstance(source.layout, ReferenceLayout):
            raise InputError(f"'{source.name}' is only a reference, without content. Load or attach it again.")
        self._source = source
        self._summary = summary_of(source.layout)
        self._elements = self._summary.of_kind(ELEMENT)
        self.root = self._summary.children(frozenset([ROOT_PATH])) & self._elements
        self.group = group
        self._open_documents_for(unit, *as_list(group or ()))
        self.path, self.paths = self._given(unit) if unit else self._inferred([*as_list(group or ()), *fields])
        if not fields and not group and self._find("basket", self.paths) and self._find("item", self.paths):
            self.group = "basket"

    @property
    def exist(self) -> bool:
        return bool(self.paths)

    def fields(self) -> list[str]:
        """List the units' attributes and children."""
        return self._fields(self.paths)

    def has(self, field: str) -> bool:
        return bool(field and self._find(field, self.paths))

    def restricted(self, where: str | None) -> str:
        """The path to the units that meet a condition."""
        return restricted(self.path, where and self.expression(where))

    def expression(self, text: str, *, within: bool = False) -> str:
        """Turn the bare names of fields, in any letter case, into paths. A child's exact name keeps its meaning.

        The fields are those of the units and the elements around them, and with `within` of those inside them too.
        """
        children, depth = self._names(self._summary.children(self.paths) & self._elements), 0

        def path(token: re.Match[str]) -> str:
            nonlocal depth
            depth += (token[0] == "[") - (token[0] == "]")  # a predicate is about other elements
            if not (name := token[1]) or depth or name in children or name.lower() in _OPERATORS:
                return token[0]
            if (found := self._find(name, self.paths)) or name.startswith("@"):
                return found or name
            if not (found := self._find_nearby(name, within=within)) and (inner := self._find_nearby(name)):
                raise InputError(
                    f"{name} is no field of the units, but of elements within them. To keep single ones of those, "
                    f"make them the units with --unit. To keep whole units, write {inner}."
                )
            return found or name

        return _TOKEN.sub(path, text)

    def field(self, text: str) -> str:
        """Write the path to a column, attribute or child that is named in any letter case. XPath stays as it is."""
        if found := self._find(text, self.paths) or self._find_nearby(text):
            return found
        is_element = any(self._summary.paths[path].name == text for path in self._elements)
        return text if is_element or _LOOKS_LIKE_XPATH.search(text) else f"@{xml_name(text)}"

    def _open_documents_for(self, *names: str | None) -> None:
        """Learn the paths within a table's XML and JSON columns, if a bare name is none of the table's own."""
        layout = self._source.layout
        if not (self._summary.unopened and isinstance(layout, TabularLayout)):
            return
        own = {"row", *(table.name.lower() for table in layout.tables)}
        bare = (name for name in names if name and not _LOOKS_LIKE_XPATH.search(name.removeprefix("@")))
        if any(name.lower() not in own and not self._find(name, self._elements) for name in bare):
            with self._source.runner(*layout.tables) as runner:
                self._summary = sampled_summary(runner, layout)
            self._elements = self._summary.of_kind(ELEMENT)

    def _fields(self, paths: Paths) -> list[str]:
        return [*self._attributes(paths), *self._names(self._summary.children(paths) & self._elements)]

    def _attributes(self, paths: Paths) -> list[str]:
        return [f"@{local_part(name)}" for name in self._summary.attribute_names(paths)]

    def _find(self, text: str, paths: Paths) -> str | None:
        wanted = xml_name(text.strip().removeprefix("@"))
        fields = self._attributes(paths) if text.startswith("@") else self._fields(paths)
        exact = [field for field in fields if field.removeprefix("@") == wanted]
        return next(
            iter(exact or (field for field in fields if field.removeprefix("@").lower() == wanted.lower())), None
        )

    def _find_nearby(self, text: str, *, within: bool = True) -> str | None:
        """Find a field of elements within the units, such as an order's lines, or else of those around them."""
        if _LOOKS_LIKE_XPATH.search(text.removeprefix("@")):
            return None
        self._open_documents_for(text)
        inside = self._summary.descendants(self.paths) if within else frozenset()
        # The Name of a TABLE is no field of its rows.
        around = self._summary.ancestors(self.paths)
        if isinstance(layout := self._source.layout, TabularLayout):
            rows = frozenset(Shape(layout).row_tables()) if layout.has_documents else frozenset()
            around &= rows | self._summary.descendants(rows)
        for axis, paths in ((".//", inside), ("ancestor::", around)):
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
            holders = sorted(self._summary.children(self.root))
            for table, holder in zip(layout.tables, holders, strict=True):
                if table.name.lower() == unit.lower():
                    return f"TABLE[@Name={quoted(table.name)}]/ROW", self._summary.children(frozenset([holder]))
        match checked_xpath(unit, "--unit"):
            case Path(_, (*_, AxisStep(_, NameTest(str(name))))):
                named = frozenset(path for path in self._elements if self._summary.paths[path].name == name)
                return self._without_inner_namesakes(named) if named and unit == name else (unit, named)
        return unit, self._elements

    def _inferred(self, fields: Sequence[str]) -> tuple[str, Paths]:
        """The elements that have all the named fields, or else the root's children."""
        names = [field for field in fields if not _LOOKS_LIKE_XPATH.search(field.removeprefix("@"))]
        holders = frozenset(
            path for path in self._elements if names and all(self._find(name, frozenset([path])) for name in names)
        )
        holders = holders or self._summary.children(self.root) & self._elements
        layout = self._source.layout
        if isinstance(layout, TabularLayout) and layout.kind == TABLES:
            rows = [min(self._summary.children(frozenset([t]))) for t in sorted(self._summary.children(self.root))]
            fitting = [table.name for table, row in zip(layout.tables, rows, strict=True) if row in holders]
            if len(fitting) == 1:
                return self._given(fitting[0])
            tables = fitting or [table.name for table in layout.tables]
            raise InputError(f"Say which table with --unit: {listed(tables)}.")
        if len(self._names(holders)) > 1:
            raise InputError(f"Say which elements with --unit: {listed(self._names(holders))}.")
        return self._without_inner_namesakes(holders) if holders else ("*", holders)

    def _without_inner_namesakes(self, paths: Paths) -> tuple[str, Paths]:
        """Find the units among elements of one name. A book within a book is none if the two share no field."""
        (name,) = self._names(paths)
        inner = frozenset(path for path in self._summary.descendants(paths) if self._summary.paths[path].name == name)
        outer = paths - inner
        if (
            not inner
            or not outer
            or set(self._fields(inner)) & set(self._fields(outer))
            or inner & self._summary.children(outer)
        ):
            return self._path_to(paths), paths
        path = self._path_to(outer)
        return (f"{path}[not(ancestor::{name})]" if path.startswith(".//") else path), outer

    def _path_to(self, paths: Paths) -> str:
        (name,) = self._names(paths)
        return "." if paths <= self.root else name if self._summary.parents(paths) <= self.root else f".//{name}"


def separate_fields(source: Source, given: Texts) -> tuple[str, ...]:
    """Split texts at the commas between names, but not at those in XPath or in a field's own name."""

    def parts(text: str) -> list[str]:
        if "," not in text or re.search(r"[(\[]", text):
            return [text]
        summary = summary_of(source.layout)
        names = [*(path.name for path in summary.paths), *summary.attribute_names(summary.of_kind(ELEMENT))]
        bare = text.strip().removeprefix("@").partition(":")[0]  # a parameter may have a type, and a column its table
        spellings = {xml_name(one).lower() for one in (bare, bare.partition(".")[2]) if "," in one}
        is_one = any(name.lower() in spellings for name in names)
        return [text] if is_one else [part.strip() for part in text.split(",") if part.strip()]

    return tuple(part for text in as_list(given) for part in parts(text))


def restricted(path: str, where: str | None) -> str:
    """Write the path to the units that meet a condition."""
    if not where:
        return path
    checked_xpath(where, "--where")
    return f"({path})[{where}]" if "|" in path or path.endswith(".") else f"{path}[{where}]"


def element_name(path: str) -> str:
    """Find the last name that a path selects."""
    match checked_xpath(path, "--item"):
        case Path(_, steps):
            names = [step.test.local for step in steps if isinstance(step.test, NameTest) and step.test.local]
            return names[-1] if names else "item"
    return re.sub(r"\W+", "_", path).strip("_") or "item"
