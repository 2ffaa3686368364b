"""What the RULE-ELEMENTs of some schemas select."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from xdmsql.compile.association.basket_tables import Channel
from xdmsql.compile.association.grouping.item_values import CELL, CHOSEN_HEADER, HEADER, SPLIT, wrapped
from xdmsql.compile.selection import Selection
from xdmsql.errors import InputError, did_you_mean, listed
from xdmsql.language.statement import Clause
from xdmsql.language.xpath import AxisStep, NameTest, Path, XPath, operands, walk
from xdmsql.readers.sheet import CELLS


def names_of(channels: Iterable[Channel]) -> list[str]:
    return list(dict.fromkeys(channel.name for channel in channels))


def channels_of(selection: Selection, schemas: Sequence[Clause]) -> list[Channel]:
    """List the channels: those of the first schema only, then those that schemas share, then the rest."""
    taken, named = [], set()
    for schema in schemas:
        by_name: dict[str, set[tuple[XPath, XPath | None]]] = {}
        for name, path, element in elements_of(selection, [schema]):
            by_name.setdefault(name, set()).add((path, element.get("where")))
            if not has_wildcard(element["select"]):
                named.add(name)
        taken.append([(name, frozenset(paths)) for name, paths in by_name.items()])
    every = dict.fromkeys(definition for definitions in taken for definition in definitions)
    channels = [Channel(*one, tuple(one in definitions for definitions in taken), one[0] in named) for one in every]
    return sorted(channels, key=lambda channel: (not channel.schemas[0], channel.schemas[-1]))


def elements_of(selection: Selection, schemas: Sequence[Clause]) -> list[tuple[str, XPath, Clause]]:
    """List the name and path of each RULE-ELEMENT, or of each attribute that it stands for."""
    elements = (element for schema in schemas for element in schema.all("RULE-ELEMENT"))
    return [(name, path, element) for element in elements for name, path in _named_paths(selection, element)]


def paths_of(channels: Iterable[Channel]) -> list[XPath]:
    return [path for channel in channels for path, _ in channel.paths]


def has_wildcard(path: XPath) -> bool:
    """Tell whether the last name in a path is *, as in `@*`, `line/*` and `*/text()`."""
    paths = (part for part in walk(path.tree, operands) if isinstance(part, Path))
    tests = ([step.test for step in part.steps if isinstance(step.test, NameTest)] for part in paths)
    return any(names and names[-1].local is None for names in tests)


def checked_name(clause: Clause) -> str:
    name: str = clause.get("name", "").strip()
    if "=" in name:
        raise InputError(f'{clause.name} name="{name}" has an =, which parts name and value. Rename it.', clause.place)
    return name


def _named_paths(selection: Selection, element: Clause) -> list[tuple[str, XPath]]:
    name, layout, separator = checked_name(element), element.get("items-in"), element.get("split")
    if (layout or separator) and element.get("label"):
        raise InputError("RULE-ELEMENT takes no label with items-in or split. Drop it.", element.place)
    fields = _attributes(selection, element) if layout or not name else None
    if fields is None:
        if element.get("except") and name:
            raise InputError('RULE-ELEMENT takes except only with select="@*" and no name.', element.place)
        if not name and not layout:
            raise InputError('RULE-ELEMENT needs a name, unless it has select="@*".', element.place)
        fields = [(name, element["select"])]
    if layout:
        fields = [(name or "item", _in_layout(selection, path, layout)) for _, path in fields]
    return [(own, wrapped(SPLIT, path, separator) if separator else path) for own, path in fields]


def _attributes(selection: Selection, element: Clause) -> list[tuple[str, XPath]] | None:
    """List the name and path of each attribute that `@*` stands for."""
    path: XPath = element["select"]
    match path.tree:
        case Path(None, (AxisStep("attribute", NameTest(None, None)) as step,)):
            paths = ((name, Path(None, (replace(step, test=NameTest(name)),))) for name in _kept(selection, element))
            return [(name, replace(path, tree=tree)) for name, tree in paths]
    return None


def _in_layout(selection: Selection, path: XPath, layout: str) -> XPath:
    if layout == CELLS:
        return wrapped(CELL, path)
    match path.tree:
        case Path(None, (AxisStep("attribute" | "child", NameTest(str(name)), predicates),)):
            # A column's own name may have characters that the attribute's cannot.
            spot = selection.shape and selection.shape.spots[min(selection.units.node.paths, default=0)]
            header = spot.tag.attributes.get(name, name) if spot and spot.tag else name
            return wrapped(CHOSEN_HEADER if predicates else HEADER, path, header)
    raise InputError(f"{path.subject} is no field of the units, so it has no header. Name one, or @*.", path.place)


def _kept(selection: Selection, element: Clause) -> list[str]:
    names = selection.attribute_names()
    unwanted = [word.removeprefix("@") for word in element.get("except", "").replace(",", " ").split()]
    for word in unwanted:
        if word not in names:
            advice = did_you_mean(word, names) or f" There are {listed(names)}."
            raise InputError(f"RULE-ELEMENT except names {word}, which is no attribute.{advice}", element.place)
    if not (kept := [name for name in names if name not in unwanted]):
        raise InputError('RULE-ELEMENT select="@*" finds no attributes on what GROUPING selects.', element.place)
    return kept
