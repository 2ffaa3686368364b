"""Which derived items are out of date, and deriving them again."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from xdmsql.engine.transition import Transition
from xdmsql.errors import InputError, XdmError, XdmWarning, listed
from xdmsql.language.values import ItemName
from xdmsql.operators.clock_note import reads_clock
from xdmsql.operators.statement_reading import recorded_statement
from xdmsql.postgres.step_cache_register import release
from xdmsql.schema.graph_closure import in_dependency_order
from xdmsql.schema.layout import REFERENCE
from xdmsql.schema.state import ItemVersion

UP_TO_DATE, OUT_OF_DATE, LIVE, IMPORTED, BROKEN = "up to date", "out of date", "live", "imported", "cannot refresh"
COPIED = "copied"


@dataclass(frozen=True)
class Status:
    name: str
    version: int
    status: str
    reason: str = ""
    checked: datetime | None = None  # when it was stored, or last found to be what a refresh gives


class Freshness:
    """Judges and refreshes the newest items of one XDM database."""

    def __init__(self, transition: Transition) -> None:
        self._transition = transition
        self._state = transition.state
        self._newest = {item.name: item for item in self._state.newest()}
        self._statement = cache(recorded_statement)
        self._current_inputs = cache(self._bound_inputs)

    def statuses(self) -> list[Status]:
        known: dict[str, Status] = {}
        for item in self._inputs_first(list(self._newest.values())):
            known[item.name] = Status(item.name, item.version, *self._judge(item, known), item.checked)
        return [known[name] for name in self._newest]

    def refresh(self, target: ItemVersion | None, *, only: bool) -> dict[str, str]:
        """Copy and derive the target again, or all items, and give the reason for each that had to be skipped.

        An imported derivation counts as out of date. Without a target, a statement that another release ran and
        this one refuses is skipped too, so that it does not hold up all others after an upgrade.
        """
        skipped: dict[str, str] = {}
        targets = [self._newest[target.name]] if target else list(self._newest.values())
        done: set[str] = set()
        due = targets if only else self._inputs_first(targets)
        runnable = (self._statement(item) for item in due if item.derivation and self._can_run(item))
        self._transition.fix_moment(list({statement.xml: statement for statement in runnable}.values()))
        for item in due:
            if item.remote:
                self._transition.copy(item.name, item.remote)
                self._current_inputs.cache_clear()
            if not item.derivation or item.name in done:
                continue
            is_asked_for = bool(target) and item in targets
            # A target that cannot run says why. One that replaced its own input would be applied to its own result.
            if self._can_run(item) or (is_asked_for and not self._reads_itself(item)):
                statement = self._statement(item)
                foreign = [name for name in statement.outputs if not self._share_statement(item, name)]
                outputs = [name for name in statement.outputs if name not in foreign]
                try:
                    self._transition.derive(statement, without=foreign, unless_same=True)
                except InputError as error:
                    if target or item.derivation.imported or item.derivation.release == release():
                        raise
                    skipped |= dict.fromkeys(outputs, error.message)
                self._current_inputs.cache_clear()
                done.update(outputs)
            elif target and not is_asked_for and item.derivation.imported:
                # Such as a model that was learned elsewhere: to what is asked for, it is data like any that was loaded.
                message = f"'{item.name}' cannot be derived here, so it is used as it was imported."
                warnings.warn(message, XdmWarning, stacklevel=2)
            elif obstacle := self._obstacle(item, is_forced=is_asked_for and self._transition.forces):
                skipped[item.name] = obstacle
        return skipped

    def _obstacle(self, item: ItemVersion, *, is_forced: bool = False) -> str | None:
        """Say why a derived item cannot be brought up to date, or give None."""
        try:
            inputs = self._current_inputs(item)
        except XdmError as error:
            return error.message
        if empty := [source.name for source in inputs if source.kind == REFERENCE]:
            return f"{_subject(empty, 'has', 'have')} no content here"
        if self._reads_itself(item) and (is_forced or self._new_inputs(item)):
            return "it took the name of its own input"
        return None

    def _other_inputs(self, item: ItemVersion) -> list[ItemVersion]:
        return [source for source in self._current_inputs(item) if source.name not in self._statement(item).outputs]

    def _new_inputs(self, item: ItemVersion) -> list[ItemName]:
        read = item.derivation.inputs if item.derivation else ()
        return [source.key for source in self._other_inputs(item) if read and source.key not in read]

    def _share_statement(self, item: ItemVersion, name: str) -> bool:
        """Tell whether a statement's other output is still its own, and has not been dropped or replaced."""
        own, other = item.derivation, self._newest[name].derivation if name in self._newest else None
        return bool(own and other and own.statement == other.statement)

    def _reads_itself(self, item: ItemVersion) -> bool:
        """Tell whether an item took the name of its own input, as where a split keeps its source's name."""
        return any(source.name in self._statement(item).outputs for source in self._current_inputs(item))

    def _can_run(self, item: ItemVersion) -> bool:
        try:
            inputs = self._current_inputs(item)
        except XdmError:
            return False
        return all(source.kind != REFERENCE for source in inputs) and not self._reads_itself(item)

    def _bound_inputs(self, item: ItemVersion) -> list[ItemVersion]:
        return list(self._transition.bind(self._statement(item)).inputs.values())

    def _inputs_first(self, items: Sequence[ItemVersion]) -> list[ItemVersion]:
        """Order the items so that each comes after the newest versions that its statement now reads."""

        def newest_inputs(item: ItemVersion) -> list[ItemVersion]:
            inputs = self._current_inputs(item) if item.derivation and self._can_run(item) else []
            return [one for one in inputs if self._newest.get(one.name) is one]

        return in_dependency_order(items, newest_inputs)

    def _judge(self, item: ItemVersion, known: dict[str, Status]) -> tuple[str, str]:
        if item.remote:
            return COPIED, "refresh copies it again"
        if not item.derivation:
            return ("reference" if item.kind == REFERENCE else "attached" if item.live else "loaded"), ""
        if obstacle := self._obstacle(item):
            return BROKEN, obstacle
        others = self._other_inputs(item)
        if changed := self._new_inputs(item):
            return OUT_OF_DATE, f"{_subject(changed, 'is', 'are')} new"
        upstream = {s.name: known[s.name].status for s in others if s.name in known and self._newest[s.name] is s}
        if stale := [name for name, status in upstream.items() if status == OUT_OF_DATE]:
            return OUT_OF_DATE, f"{_subject(stale, 'is', 'are')} out of date"
        if live := [source.name for source in others if source.live or upstream.get(source.name) in (LIVE, COPIED)]:
            return LIVE, f"{listed(live)} may have changed"
        if reads_clock(item.derivation):
            return LIVE, "it is as of the time when it ran"
        if item.derivation.imported:
            return IMPORTED, "refresh checks it"
        if item.derivation.release != release() and not self._reads_itself(item):
            return OUT_OF_DATE, "another release of xdmsql derived it"
        return UP_TO_DATE, ""


def _subject(names: Sequence[object], singular: str, plural: str) -> str:
    return f"{listed(names)} {singular if len(names) == 1 else plural}"
