"""What an operator is, what it is given, and the registry of those installed."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from xdmsql import registry
from xdmsql.compile.selection import Selection
from xdmsql.errors import InputError, did_you_mean, listed
from xdmsql.language.grammar import Element
from xdmsql.language.statement import Clause, XmlElement
from xdmsql.postgres.runner import Runner
from xdmsql.schema.layout import DocumentLayout, Layout, TabularLayout
from xdmsql.schema.state import ItemVersion, State
from xdmsql.steps import Sql, Step

if TYPE_CHECKING:  # a command that only reads has no use for the measures that it imports
    from xdmsql.operators.demands import Demands

T = TypeVar("T")
Selecting = tuple[Clause, Callable[[Selection], object]]  # what `Context.select` is given


@dataclass(frozen=True)
class WholeItem:
    name: str
    layout: TabularLayout | DocumentLayout
    views: Mapping[str, str]  # the qualified names of its SQL views, by table; "" is its own


@dataclass(frozen=True)
class Reasons:
    """A query for what stands behind one row of a result."""

    columns: Sequence[str]
    step: Step


class Context(Protocol):
    """What an operator is given to read its sources with, run its steps and say what it noticed."""

    runner: Runner
    limit: int  # the most patterns that a search may find
    given_limit: int | None  # for a search whose own default is another
    state: State
    explained: Layout | None  # for `why`, the result that the row is from

    def select(self, source: Clause, build: Callable[[Selection], T]) -> AbstractContextManager[T]:
        """Let `build` compile queries on a SOURCE. They may be run only within the block, which sees one moment.

        `build` may be called more than once, so it must have no effect but its result.
        """

    def whole_item(self, source: Clause) -> WholeItem:
        """Give a source's item, for an operator that reads its tables itself within `reading`."""

    def reading(self, source: Clause, tables: Collection[str]) -> AbstractContextManager[None]:
        """Open a block that sees those of the source's tables at one moment."""

    def items(self, source: Clause) -> list[ItemVersion]:
        """List the item versions that a source reads."""

    def derivation(self, source: Clause, keep: Callable[[Clause], bool]) -> Clause | None:
        """Give the statement that derived an item, with the clauses to `keep`. Its paths read what they did then."""

    def aside(self, *, notes: bool) -> "Context":
        """Make a context for running a part of another statement, which cannot complete this one."""

    def complete_statement(self, clause: XmlElement) -> None:
        """Write what the operator chose itself into the derivation, in place of any clause of that name."""

    def estimated_rows(self, query: Sql) -> int: ...

    def note(self, message: str, *, up_to: int | None = None) -> None:
        """Tell the user something. It is kept with the derivation.

        `up_to` is for a note that would go at a higher support: the highest least count at which it stays.
        """

    def note_support(self, message: str, totals: Collection[int]) -> None:
        """Add the note that ends on the count that the support comes to: "1,500", or "3 to 40" of several."""


@dataclass(frozen=True)
class Operator:
    """A statement's grammar, and the function that derives its items."""

    grammar: Element
    derive: Callable[[Clause, Context], Mapping[str, Layout]]  # gives the new items by name
    example: str  # a statement that runs on the bundled item `purchases`
    why: Callable[[Clause, Context, Mapping[str, Any]], Reasons] | None = None  # is given a row of the result
    # It may read a source several times, so attached tables are copied first: of the sources that this lists, what
    # their builds read, and the others whole.
    rereads: Callable[[Clause], Sequence[Selecting]] | None = None
    demands: Callable[[Clause], "Demands | None"] | None = None  # gives None where no filter would be exact


def operator_names() -> list[str]:
    """List the elements of the installed operators."""
    return registry.registered_names("operators")


def operator_named(name: str) -> Operator:
    """Load an installed operator by its element's name, in any letter case."""
    operator: Operator | None = registry.load("operators", name.upper())
    if operator is None:
        names = operator_names()
        raise InputError(f"There is no operator {name}. Installed are {listed(names)}.{did_you_mean(name, names)}")
    return operator
