"""An open catalogue, and the items in it."""

import weakref
from collections import Counter
from contextlib import ExitStack
from typing import Any, Self

from xdmsql.api.item import Item
from xdmsql.errors import InputError, listed
from xdmsql.language.values import ItemName, checked_name
from xdmsql.postgres.runner import Observer
from xdmsql.postgres.step_cache import KeepingRunner
from xdmsql.schema.catalogue import Catalogue
from xdmsql.schema.directory import Directory


class OpenCatalogue:
    """The part of `Database` that holds the connections and finds items."""

    def __init__(
        self, catalogue: Catalogue, chosen: str | None, keep: int, observer: Observer | None, resources: ExitStack
    ) -> None:
        self._catalogue = catalogue
        self._keep = keep
        self._observer = observer
        # Tied to the catalogue, which items share, so that an item outlives a Database that was never closed.
        self._release = weakref.finalize(catalogue, resources.close)
        self._directory = Directory(catalogue, chosen and checked_name(chosen.rpartition("/")[2]))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections. A `with` block does this at its end.

        >>> xdmsql.connect().close()
        """
        self._release()

    def __getitem__(self, name: str | Item) -> Item:
        directory, (wanted,) = self._place_of(name)
        return Item(self._catalogue, *directory.locate(wanted))

    def __contains__(self, name: str | Item) -> bool:
        if isinstance(name, Item):
            return name._is_stored_in(self._catalogue)
        return bool(self._directory.holders(ItemName.parse(name)))

    def items(self, *, all_versions: bool = False) -> list[Item]:
        """List the newest version of each item, or all versions.

        >>> [item.name for item in db.items()]
        """
        states = self._directory.listed_states()
        return [Item(self._catalogue, s, item) for s in states for item in (s.items if all_versions else s.newest())]

    def sizes(self, *, by_version: bool = False) -> dict[tuple[str, str], int]:
        """Give the bytes that each item's versions take together, by XDM database and name, or singly as `name@3`.

        >>> db.sizes()["main", "sales"]
        """
        by_id, sizes = self._catalogue.sizes(), Counter[tuple[str, str]]()
        for state in self._directory.listed_states():
            for item in state.items:
                sizes[state.database, str(item.key) if by_version else item.name] += by_id.get(item.id or 0, 0)
        return dict(sizes)

    def _place_of(self, *named: Any) -> tuple[Directory, list[Any]]:
        """Find where to look for some items, and give each `Item` among them as the name of its version.

        An `Item` chooses its own XDM database. All else is returned as it is.
        """
        items = [one for one in named if isinstance(one, Item)]
        for item in items:
            if item not in self:
                raise InputError(f"{item!r} was dropped, or is from a connection to another catalogue. Pass a name.")
        if len(databases := sorted({item.database for item in items})) > 1:
            raise InputError(f"The items are in the XDM databases {listed(databases)}, and one call works in only one.")
        directory = Directory(self._catalogue, databases[0]) if databases else self._directory
        return directory, [f"{one.name}@{one.version}" if isinstance(one, Item) else one for one in named]

    def _runner(self, observer: Observer | None = None) -> KeepingRunner:
        catalogue, observer = self._catalogue, observer or self._observer
        return KeepingRunner(catalogue.session, catalogue.work_schema, observer, catalogue.create, self._keep)
