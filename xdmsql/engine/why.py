"""What stands behind one row of a result."""

import shlex
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager

from xdmsql.compile.contents import contents, row_with_id
from xdmsql.engine.binding.context import BoundContext
from xdmsql.engine.binding.references import bind
from xdmsql.errors import InputError, XdmWarning, listed
from xdmsql.language.values import ItemName
from xdmsql.operators.models import ModelKind, stored_model, units_decided_by
from xdmsql.operators.protocol import operator_named
from xdmsql.operators.statement_reading import recorded_statement
from xdmsql.postgres.connection import Connection
from xdmsql.postgres.queries import Answer, spooled
from xdmsql.postgres.runner import Runner
from xdmsql.results.kind import kind_named
from xdmsql.schema.catalogue import Catalogue
from xdmsql.schema.layout import REFERENCE, Attachment
from xdmsql.schema.live_marks import changes_since
from xdmsql.schema.state import ItemVersion, State


def behind(catalogue: Catalogue, database: str, name: ItemName, row_id: int) -> AbstractContextManager[Answer]:
    """Run the operator's `why` for one row, on the versions that the item was derived from."""
    return spooled(_answer(catalogue, database, name, row_id))


@contextmanager
def _answer(catalogue: Catalogue, database: str, name: ItemName, row_id: int) -> Iterator[Answer]:
    state = catalogue.state(database)
    item = state.get(name)
    origin = _origin(state, item)
    statement = recorded_statement(origin) if origin.derivation and item.kind != REFERENCE else None
    why = operator_named(statement.operator).why if statement else None
    is_model = isinstance(kind_named(item.kind), ModelKind)
    if not statement or not origin.derivation or not (why or is_model):
        raise InputError(f"'{item.name}' holds no mined rules or patterns, so nothing stands behind its rows.")
    if absent := [source for source in origin.derivation.inputs if not state.find(source)]:
        raise InputError(f"'{item.name}' was derived from {listed(absent)}, which is not here. Import that too.")
    with catalogue.session.aside() as session, Runner(session, catalogue.work_schema) as runner:
        content = contents(item.layout)[""]
        rows = runner.fetch(row_with_id(content, row_id))
        if not rows:
            raise InputError(f"'{item.name}' has no row with the id {row_id}. List them with: xdmsql show {item.name}")
        bound = bind(statement.root, state.as_seen_by(origin), runner)
        context = BoundContext(bound, runner, session.main)
        context.explained = origin.layout
        if why and not is_model:
            reasons = why(bound.root, context, dict(zip(content.columns, rows[0], strict=True)))
        else:
            reasons = units_decided_by(stored_model(runner, item.name, item.layout)[1], row_id, bound.root, context)
        _warn_of_changes(session.main, state, origin)
        with closing(runner.stream(reasons.step)) as batches:
            yield list(reasons.columns), batches


def _warn_of_changes(connection: Connection, state: State, item: ItemVersion) -> None:
    """Warn if the attached tables that an item was derived from may no longer hold the same rows."""
    marks = item.derivation.live_marks if item.derivation else None
    if marks is None:  # it was imported, or 0.1.0 derived it
        changes = {f"'{source.name}'": False for source in state.inputs(item) if source.live}
    else:
        changes = {_subject(source): is_sure for source, is_sure in changes_since(connection, marks).items()}
    if changes:
        changed = [name for name, is_sure in changes.items() if is_sure]
        verb = "may have" if not changed else "has" if len(changed) == 1 else "have"
        message = (
            f"{listed(changed or changes)} {verb} changed since {item.key} was derived, so what follows may not "
            f"match its counts. To derive it again: xdmsql refresh {shlex.quote(item.name)}"
        )
        warnings.warn(message, XdmWarning, stacklevel=2)


def _subject(source: Attachment) -> str:
    return "the data of the attached query" if source.query else ".".join(source.relations[0])


def _origin(state: State, item: ItemVersion) -> ItemVersion:
    """Follow a selection of a result's rows back to the result."""
    seen = {item}
    while alike := [source for source in state.inputs(item) if source.kind == item.kind and source not in seen]:
        if operator_named(recorded_statement(item).operator).why:  # mined from another result
            break
        seen.add(item := alike[0])
    return item
