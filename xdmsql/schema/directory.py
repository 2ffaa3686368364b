"""Finding items among a catalogue's XDM databases."""

import warnings
from collections.abc import Sequence

from xdmsql.errors import InputError, OtherDatabasesWarning, did_you_mean, listed
from xdmsql.language.values import ItemName
from xdmsql.schema.catalogue import Catalogue
from xdmsql.schema.state import ItemVersion, State

DEFAULT_DATABASE = "main"


class Directory:
    def __init__(self, catalogue: Catalogue, chosen: str | None) -> None:
        self._catalogue = catalogue
        self._chosen = chosen

    def own(self, *wanted: ItemName) -> State:
        """Give the state of the XDM database that new items go to."""
        return self._catalogue.state(self._chosen or DEFAULT_DATABASE, *wanted)

    def current(self) -> State:
        """Give the XDM database of a command that names no item: the chosen one, or the only one with items.

        Where the default stands in for a choice, a warning names the XDM databases that are left out.
        """
        candidates = self._candidates()
        if len(candidates) > 1:
            names = listed(state.database for state in candidates)
            raise InputError(f"There are several XDM databases: {names}. Pass --database.")
        state, is_default = candidates[0], self._chosen in (None, DEFAULT_DATABASE)
        if is_default and (others := [name for name in self._catalogue.names_with_items() if name != state.database]):
            message = f"This covers only the XDM database {state.database}. For {listed(others)}, pass --database."
            warnings.warn(message, OtherDatabasesWarning, stacklevel=3)
        # A misspelt name would otherwise pass for a database with nothing to do, export or report.
        if not is_default and state.schema is None:
            near = did_you_mean(state.database, self._catalogue.names_with_items())
            raise InputError(f"There is no XDM database {state.database}.{near}")
        return state

    def listed_states(self) -> list[State]:
        return self._filled() if self._chosen in (None, DEFAULT_DATABASE) else [self.own()]

    def view_schemas(self) -> list[str]:
        candidates = self._candidates()
        schema = (candidates[0] if len(candidates) == 1 else self.own()).schema
        return [schema] if schema else []

    def holders(self, wanted: ItemName) -> list[State]:
        newest = ItemName(wanted.name)
        if self._chosen and (own := self.own(wanted, newest)).find(newest):
            return [own]
        return [state for state in self._filled(wanted, newest) if state.find(newest)]

    def locate(self, name: str, *, writing: bool = False) -> tuple[State, ItemVersion]:
        """Find an item in any XDM database. For `writing`, it must be in the chosen one, or else in the default."""
        return self._locate(ItemName.parse(name), (self._chosen or DEFAULT_DATABASE) if writing else None)

    def _locate(self, wanted: ItemName, only_in: str | None) -> tuple[State, ItemVersion]:
        holders = self.holders(wanted)
        if len(holders) > 1 or (holders and only_in not in (None, holders[0].database)):
            raise InputError(f"'{wanted.name}' is in {listed(s.database for s in holders)}. Choose with --database.")
        state = holders[0] if holders else self._for_near_names()
        return state, state.get(wanted)

    def locate_input(self, name: str, *others: ItemName) -> tuple[State, ItemVersion]:
        """Find what a result is derived from. A namesake elsewhere does not hide an item that was just loaded."""
        wanted = ItemName.parse(name)
        own = self.own(wanted, newest := ItemName(wanted.name), *others)
        return (own, own.get(wanted)) if own.find(newest) else self._locate(wanted, self._chosen)

    def view(self, name: str | None, only: Sequence[str]) -> tuple[State, list[ItemVersion]]:
        """List the items of a complete view, a partial one, or the whole XDM database, oldest first."""
        if name:
            state, item = self.locate(name)
            return state, state.with_ancestors([item])
        if not only:
            state = self.current()
            return state, state.items
        state, _ = self.locate(only[0])
        wanted = [state.get(ItemName.parse(one)) for one in only]
        return state, [item for item in state.items if item in wanted]

    def _for_near_names(self) -> State:
        own = self.own()
        return next(iter(self.listed_states()), own) if own.is_empty else own

    def _candidates(self) -> list[State]:
        own = self.own()
        return (self._filled() if own.is_empty and self._chosen in (None, DEFAULT_DATABASE) else []) or [own]

    def _filled(self, *wanted: ItemName) -> list[State]:
        states = (self._catalogue.state(name, *wanted) for name in self._catalogue.names_with_items())
        return [state for state in states if not state.is_empty]
