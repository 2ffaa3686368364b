"""Finding the item versions that a statement's paths name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from xdmsql.compile.selection import Selection
from xdmsql.compile.shapes import Shape, summary_of
from xdmsql.compile.xpath.analysis import is_positional
from xdmsql.compile.xpath.flat_axes import FlatNavigator
from xdmsql.compile.xpath.operators import COMPARISONS
from xdmsql.errors import InputError, listed, located
from xdmsql.language.statement import Clause
from xdmsql.language.values import ItemName, format_date, parse_date
from xdmsql.language.xpath import (
    ALL_DESCENDANTS,
    AxisStep,
    Call,
    Constant,
    Expression,
    Filter,
    NameTest,
    Path,
    Root,
    XPath,
    attribute,
    operands,
    walk,
    with_parts,
)
from xdmsql.postgres.runner import Runner
from xdmsql.schema.layout import Column, Table, plain_row, plain_tables
from xdmsql.schema.state import ItemVersion, State
from xdmsql.steps import Relation, Step, array, sql

_ITEM, _ANY = NameTest("XDM-DATA-ITEM"), NameTest(None)
_COLUMNS = (Column("Name", "text"), Column("Date", "date"), Column("Version", "bigint"), Column("Derived", "text"))
_OWN_ATTRIBUTES = [attribute(column.name) for column in _COLUMNS]
_NAME, _DATE, _VERSION, _ = _OWN_ATTRIBUTES


@dataclass(frozen=True)
class Bound:
    """A statement in which each `Root` that stands for items names them, and each source has a `select`."""

    root: Clause
    state: State
    inputs: Mapping[str, ItemVersion]
    beside_sources: tuple[str, ...]  # the inputs that paths other than the sources reach for
    sees_item_elements: bool = False  # a path reads an XDM-DATA-ITEM element itself, and not only its content
    mentions: tuple[ItemVersion, ...] = ()  # the inputs, once for each clause that names them


def bind(statement: Clause, state: State, runner: Runner) -> Bound:
    """Find the item versions that a statement's paths name, and write them into the paths."""
    binder = _Binder(state, runner)
    root = statement.changed(binder.values)
    beside = (
        key
        for clause in root.walk()
        for value in clause.values.values()
        if isinstance(value, XPath) and not _is_source(clause)
        for key in items_of(value.tree)
    )
    return Bound(
        root, state, binder.inputs, tuple(dict.fromkeys(beside)), binder.sees_item_elements, tuple(binder.mentions)
    )


def items_of(tree: Expression) -> tuple[str, ...]:
    return tuple(dict.fromkeys(key for part in walk(tree) if isinstance(part, Root) for key in part.items))


def _is_source(clause: Clause) -> bool:
    return clause.name in ("SOURCE", "CLASSIFICATION-MODEL") or "item" in clause.values


class _Binder:
    def __init__(self, state: State, runner: Runner) -> None:
        self.inputs: dict[str, ItemVersion] = {}
        self.mentions: list[ItemVersion] = []
        self.sees_item_elements = False
        self._state = state
        self._runner = runner

    def values(self, clause: Clause) -> dict[str, Any]:
        values = dict(clause.values)
        for name, value in clause.values.items():
            if isinstance(value, ItemName):
                with located(clause.place):
                    root = self._root([self._state.get(value)])
                values["select"] = XPath(Path(root, (AxisStep("child", _ANY),)), clause.name, clause.place)
            elif isinstance(value, XPath):
                with located(value.place, f"{value.subject}:"):
                    tree = self._expression(value.tree)
                    values[name] = replace(value, tree=self._anchored(tree) if _is_source(clause) else tree)
        keys = (key for value in values.values() if isinstance(value, XPath) for key in items_of(value.tree))
        self.mentions += (self.inputs[key] for key in dict.fromkeys(keys))
        return values

    def _root(self, items: Sequence[ItemVersion]) -> Root:
        self.inputs |= {str(item.key): item for item in items}
        return Root(tuple(str(item.key) for item in items))

    def _expression(self, tree: Expression) -> Expression:
        match tree:
            case Path(Root(()), (first, AxisStep("child", test, predicates), *rest)) if (
                first == ALL_DESCENDANTS and test == _ITEM
            ) or (first == AxisStep("child", NameTest("XDM")) and test in (_ITEM, _ANY)):
                return self._from_items(predicates, rest)
            case Path(Root(()) | None, (AxisStep("child" | "descendant", test, predicates), *rest)) if test == _ITEM:
                return self._from_items(predicates, rest)
        return with_parts(tree, self._expression)

    def _from_items(self, predicates: Sequence[Expression], rest: Sequence[AxisStep]) -> Expression:
        predicates = [part for predicate in predicates for part in _conjuncts(predicate)]
        own = [predicate for predicate in predicates if _tests_only_the_item(predicate)]
        others = tuple(self._expression(predicate) for predicate in predicates if predicate not in own)
        steps = with_parts(Path(None, tuple(rest)), self._expression)
        assert isinstance(steps, Path)
        near = [part for predicate in others for part in walk(predicate, operands) if isinstance(part, Path)]
        if _DATE in near or _VERSION in near:
            raise InputError("Test @Date and @Version in a predicate of their own: [@Name='sales'][@Version=2][TABLE].")
        first_steps = (step for path in (*near, steps) if path.start is None for step in path.steps[:1])
        self.sees_item_elements |= any(not step.axis.startswith(("child", "descendant")) for step in first_steps)
        root = self._root(self._matching(own))
        return Path(Filter(root, others) if others else root, steps.steps)

    def _anchored(self, tree: Expression) -> Expression:
        """Start a source that names no item, such as //PRODUCT, from each item that has its elements."""
        match tree:
            case Path(Root(()) | None, steps):
                tests = (step.test for step in steps if step.axis != "attribute")
                wanted = {test.local for test in tests if isinstance(test, NameTest) and test.local}
                newest = self._state.newest()
                items = [item for item in newest if wanted <= {path.name for path in summary_of(item.layout).paths}]
                if not items:
                    raise InputError('No item has these elements. Name one: <SOURCE item="…"/>.')
                return Path(self._root(items), steps)
            case Path(Filter() | Call() as start, steps):
                return Path(self._anchored(start), steps)
            case Filter(nodes, predicates):
                return Filter(self._anchored(nodes), predicates)
            case Call("|", arguments):
                return Call("|", tuple(map(self._anchored, arguments)))
            case Call() | Constant():
                raise InputError("It must select nodes, like //XDM-DATA-ITEM[@Name='sales']/TABLE.")
        return tree

    def _matching(self, predicates: Sequence[Expression]) -> list[ItemVersion]:
        tested = [part for predicate in predicates for part in walk(predicate)]
        candidates = self._state.items if _DATE in tested or _VERSION in tested else self._state.newest()
        found = self._evaluate([_with_iso_dates(predicate) for predicate in predicates], candidates)
        if _VERSION not in tested:
            found = list({(item.name, item.date): item for item in found}.values())
        if found:
            return found
        equalities = (part.arguments for part in tested if isinstance(part, Call) and part.name == "=")
        names = [
            str(side.value) for sides in equalities if _NAME in sides for side in sides if isinstance(side, Constant)
        ]
        named = [self._state.get(ItemName(name.strip())).name for name in names]
        near = [item for item in self._state.items if item.name in named or not named]
        raise InputError(
            f"No item matches. There are {listed(f'{i.key} of {format_date(i.date)}' for i in near) or 'none'}."
        )

    def _evaluate(self, predicates: Sequence[Expression], items: Sequence[ItemVersion]) -> list[ItemVersion]:
        """Keep the items that meet the predicates, which are compiled against the catalogue as a table."""
        rows = sql(
            '(SELECT * FROM unnest({names}, {dates}, {versions}, {derived}) WITH ORDINALITY item ("Name", "Date", '
            '"Version", "Derived", position))',
            names=array((item.name for item in items), "text"),
            dates=array((item.date.isoformat() for item in items), "date"),
            versions=array((item.version for item in items), "bigint"),
            derived=array(("YES" if item.derivation else "NO" for item in items), "text"),
        )
        shape = Shape(plain_tables([Table("items", _COLUMNS, plain_row(_COLUMNS), Relation(rows.code))]))
        path = Path(Root(), (AxisStep("descendant", NameTest("ROW"), tuple(predicates)),))
        matches = Selection(FlatNavigator(shape), shape, (), "", XPath(path)).values({"position": None})
        positions = self._runner.fetch(Step("matching_items", "{query} ORDER BY 1", query=matches.query))
        return [items[position - 1] for (position,) in positions]


def _conjuncts(predicate: Expression) -> list[Expression]:
    """Split [a and b] into [a][b], where positions do not tell them apart."""
    if isinstance(predicate, Call) and predicate.name == "and" and not any(map(is_positional, predicate.arguments)):
        return [part for argument in predicate.arguments for part in _conjuncts(argument)]
    return [predicate]


def _tests_only_the_item(predicate: Expression) -> bool:
    parts = list(walk(predicate))
    needs_nodes = any(isinstance(part, Call) and part.name in ("|", "id", "lang") for part in parts)
    paths = [part for part in parts if isinstance(part, Path | Filter | Root)]
    return bool(paths) and all(p in _OWN_ATTRIBUTES for p in paths) and not needs_nodes and not is_positional(predicate)


def _with_iso_dates(tree: Expression) -> Expression:
    """Rewrite the dates that @Date is compared with from day/month/year to ISO."""
    if isinstance(tree, Call) and tree.name in COMPARISONS and _DATE in tree.arguments:
        sides = (
            Constant(parse_date(str(side.value)).isoformat()) if isinstance(side, Constant) else side
            for side in tree.arguments
        )
        return Call(tree.name, tuple(sides))
    return with_parts(tree, _with_iso_dates)
