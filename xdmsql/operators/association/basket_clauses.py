"""Writing the clauses that say what groups and items are."""

import re
from collections.abc import Mapping, Sequence
from itertools import zip_longest

from xdmsql.errors import InputError, listed
from xdmsql.language.options import Number, Texts, Values, Whole
from xdmsql.language.statement import XmlElement, set_attribute
from xdmsql.operators.association.item_layouts import FirstUnits
from xdmsql.operators.association.options import BasketOptions, ItemOptions
from xdmsql.operators.shortcuts.draft import Source, add, as_list, new_statement, several
from xdmsql.operators.shortcuts.inherited_units import unfiltered
from xdmsql.operators.shortcuts.measures_clause import add_support
from xdmsql.operators.shortcuts.named_units import Units, element_name, restricted
from xdmsql.operators.shortcuts.places import placed
from xdmsql.readers.sheet import HEADERS

_WEIGHT_TYPES = ("FREQUENCY", "DISTINCT", "SIZE")
_BASKET_FIELDS = ["@basket", "@item"]
_ONLY_ONES = re.compile(r"\s*@\*\[\s*\.\s*(>?=\s*1|>\s*0)\s*]\s*")


class BasketWriter:
    """Writes a statement's SOURCE and grouping, then its schemas; `finish` adds what depends on those."""

    def __init__(self, operator: str, source: Source, command: ItemOptions, items: Sequence[str] = ()) -> None:
        self._source, self._command = source, command
        self._options = options = BasketOptions(**command.given_of(BasketOptions))  # a command may lack some
        self._items = as_list(options.item)
        units = Units(source, options.unit, options.group, [*self._items, *items])
        if self._items == ["@*"] and units.fields() == _BASKET_FIELDS:  # such as a ragged file once it is loaded
            self._items, units = [], Units(source, options.unit, options.group, items)
        self.units = units
        self._first_units = FirstUnits(source, units)
        self._layout = self._item_layout([*self._items, *items], has_sides=bool(items))
        self.statement = new_statement(operator, source)
        keys = {"select": units.restricted(options.where), "common-value": units.group and units.field(units.group)}
        grouping = add(self.statement, "GROUPING", **keys)
        if options.having:
            set_attribute(grouping, "having", self.expression(options.having))
        if weight := options.weight:
            is_type = weight.strip().upper() in _WEIGHT_TYPES
            value = None if is_type else self.expression(weight)
            add(self.statement, "WEIGHT", Type=weight if is_type else "VALUE", select=value)
        if options.min_groups is not None and not options.partition:
            raise InputError("--min-groups leaves out small partitions. Add --partition.")

    def _item_layout(self, fields: Sequence[str], *, has_sides: bool) -> str | None:
        """Say whether the items are in cells or headers: as the options do, or else as the first rows plainly do."""
        options, units = self._options, self.units
        if units.fields() == _BASKET_FIELDS and (options.items_in or not fields):
            return None  # they were taken from there when the file was loaded
        if options.items_in:
            return options.items_in.upper()
        if not fields:
            if units.has("item"):
                fields = ["item"]
            else:
                return self._first_units.plain_layout()
        if options.bins or options.split is not None:
            return None
        if len(fields) == 1 and not has_sides:
            if _ONLY_ONES.fullmatch(fields[0]):
                return HEADERS
            if fields[0].strip() == "@*":
                return self._first_units.layout_of_wildcard()
        for field in dict.fromkeys(map(units.field, fields)):
            self._first_units.refuse_lists(field, may_be_names=bool(units.group) or len(fields) > 1)
        return None

    def expression(self, text: str) -> str:
        """Resolve the bare names in XPath over a group's elements, and over those within them."""
        if (re.fullmatch(r"[\w ]+", text) and self.units.has(text)) or re.fullmatch(r"\s*@?[^\W\d]\w*\s*", text):
            return self.units.field(text)
        return self.units.expression(text, within=True)

    def add_schema(
        self, parent: XmlElement, tag: str, items: Texts = (), *, where: str | None = None, bar: Values = ()
    ) -> None:
        schema, fields = add(parent, tag), as_list(items) or self._items
        if not fields and not self._layout and not self.units.has("item"):
            known = listed(self.units.fields())
            raise InputError(
                "Say what the items are with --item, and what the rows of one basket share with --group. "
                f"'{self._source.name}' has {known}. "
                "If each row is a basket, pass --items-in cells or --items-in headers."
            )
        for path in map(self.units.field, fields or ["@*" if self._layout else "item"]):
            name = element_name(path)
            is_wide = path == "@*" or path.lstrip().startswith("@*[")
            element = add(schema, "RULE-ELEMENT", name=None if is_wide or self._layout else name, select=path)
            for attribute, value in (("items-in", self._layout), ("split", self._options.split)):
                if value:
                    set_attribute(element, attribute, value)
            if where:
                self._restrict(element, where)
        for barred in several(bar):
            add(schema, "BAR", value=barred)

    def _restrict(self, element: XmlElement, where: str) -> None:
        """Where a unit holds its lines, their fields by bare name pick lines, and not whole units."""
        holder, _, field = element.attrib["select"].rpartition("/")
        if holder and self.units.expression(where, within=True).count(f"{holder}/") > where.count(f"{holder}/"):
            test = Units(self._source, holder, None, ()).expression(where)
            set_attribute(element, "select", f"{restricted(holder, test)}/{field}")
        else:
            set_attribute(element, "where", self.units.expression(where))

    def add_support(self, support: Number | None, count: Whole | None) -> XmlElement:
        """Add MEASURES. With partitions, a count may stand beside the share, for those that are small."""
        if self._options.partition and support is not None and count is not None:
            add(self.statement, "PARTITION", **{"min-count": count})
            count = None
        return add_support(self.statement, support, count)

    def finish(self) -> XmlElement:
        options, elements = self._options, list(self.statement.iter("RULE-ELEMENT"))
        names = list(dict.fromkeys(name for element in elements if (name := element.get("name"))))
        labels = as_list(options.label)
        if len(labels) > len(names):
            raise InputError("There are more of --label than of --item. Each belongs to one, in order.")
        for name, label in zip(names, labels, strict=False):
            for element in (element for element in elements if element.get("name") == name):
                set_attribute(element, "label", _beside(element.attrib["select"], self.units.field(label)))
        if self._layout or not options.items_in:
            self._leave_out([element_name(self.units.field(word)) for word in as_list(options.ignore)], "--ignore")
        if self._layout and self._wide_elements():
            self._leave_out(self._columns_without_items(self._layout), "--items-in")
            names = ["item"]
        self._add_bins()
        self._add_taxonomy(names)
        return placed(self.statement, self._command, self.units)

    def _columns_without_items(self, layout: str) -> list[str]:
        """List the columns that hold no items, with those by which baskets are grouped or weighed."""
        roles = filter(None, (self.units.group, self._options.partition, self._options.weight))
        taken = [element_name(self.units.field(field)) for field in roles if self.units.has(field)]
        return [*taken, *self._first_units.without_items(layout)]

    def _wide_elements(self) -> list[XmlElement]:
        unnamed = (element for element in self.statement.iter("RULE-ELEMENT") if not element.get("name"))
        return [element for element in unnamed if element.attrib["select"].lstrip().startswith("@*")]

    def _leave_out(self, names: Sequence[str], option: str) -> None:
        if names and not self._wide_elements():
            raise InputError(f"{option} is for --item '@*', which takes every column.")
        for element in self._wide_elements() if names else ():
            set_attribute(element, "except", " ".join(dict.fromkeys([*element.get("except", "").split(), *names])))

    def _add_bins(self) -> None:
        """Write --bins, each of which is like 4, age=4 or age=18,30,65."""
        bins = self._options.bins
        if isinstance(bins, Mapping):
            bins = [
                f"{name}={how if isinstance(how, int | str) else ','.join(map(str, how)) + ','}"
                for name, how in bins.items()
            ]
        for text in sorted(map(str, several(bins)), key=lambda text: "=" in text):
            field, _, how = text.rpartition("=")
            elements = self._elements_for(field) if field else self._wide_elements() or self._only_elements()
            for element in elements:
                element.attrib.pop("bins", "")
                set_attribute(element, "cuts" if "," in how else "bins", how.strip(" ,"))
        attributes = {field[1:] for field in self.units.fields() if field.startswith("@")}
        for wide in self._wide_elements() if bins else ():
            schema = wide.getparent()
            if schema is not None and len(schema) > 1 and attributes.issubset(wide.get("except", "").split()):
                schema.remove(wide)  # each column now has an element of its own

    def _only_elements(self) -> list[XmlElement]:
        elements = list(self.statement.iter("RULE-ELEMENT"))
        if len(names := sorted({element.get("name", "") for element in elements})) > 1:
            raise InputError(f"Say which of {listed(names)} to cut into ranges, like --bins {names[0]}=4.")
        return elements

    def _elements_for(self, field: str) -> list[XmlElement]:
        """Find the RULE-ELEMENTs of a field. A column of @* gets elements of its own."""
        path = self.units.field(field)
        name = element_name(path)
        found = [element for element in self.statement.iter("RULE-ELEMENT") if element.get("name") == name]
        if found:
            return found
        if not self._wide_elements():
            raise InputError(f"--bins names {field}, which is no --item. Add it as one.")
        self._leave_out([name], "--bins")
        for wide in self._wide_elements():
            schema = wide.getparent()
            assert schema is not None
            found.append(add(schema, "RULE-ELEMENT", name=name, select=path, where=wide.get("where")))
        return found

    def _add_taxonomy(self, names: Sequence[str]) -> None:
        options, supports = self._options, several(self._command.given.get("level_support"))
        if not options.taxonomy:
            if options.member or options.parent or options.level or supports or "same_level" in self._command.given:
                raise InputError("--member, --parent, --level, --level-support and --same-level need --taxonomy.")
            return
        source, levels = self._source.other(str(options.taxonomy)), as_list(options.level)
        units = Units(source, options.taxonomy_unit, None, [*filter(None, (options.member, options.parent)), *levels])
        columns = list(dict.fromkeys(units.fields()))
        of = next((name for name in names if units.has(name)), None)
        member = units.field(options.member or of or next(iter(columns), "@*"))
        parent = options.parent or ("parent" if not levels and units.has("parent") else None)
        if not levels and not parent:
            # The other columns, from the member's end of the table.
            levels = [one for one in columns[:: -1 if columns[-1:] == [member] else 1] if one != member]
        clause = add(self.statement, "TAXONOMY", item=source.name, of=of)
        add(clause, "MEMBER", unit=units.path, select=member, parent=parent and units.field(parent))
        if not parent and len(supports) > len(levels):
            raise InputError(f"There are more of --level-support than levels, which are {listed(levels)}.")
        for path, support in zip_longest(map(units.field, levels), map(str, supports)):
            is_count = bool(support and support.strip().isdecimal() and int(support) > 1)
            add(
                clause,
                "LEVEL",
                name=path and element_name(path),
                select=path,
                private="NO" if path and not options.level else None,
                **{"count" if is_count else "threshold": support},
            )


def _beside(item: str, label: str) -> str:
    """Put a label's path under the item's own predicate, if both are fields of the same elements."""
    (holder, _, _), (same, _, field) = item.rpartition("/"), label.rpartition("/")
    return f"{holder}/{field}" if same and unfiltered(holder) == same else label
