"""An open catalogue, and the items in it."""

import weakref
from collections.abc import Callable
from contextlib import ExitStack
from typing import Self

from xdmsql.api.item import Item
from xdmsql.language.values import ItemName, checked_name
from xdmsql.postgres.runner import Observer
from xdmsql.postgres.step_cache import KeepingRunner
from xdmsql.schema.catalogue import Catalogue
from xdmsql.schema.directory import Directory


class OpenCatalogue:
    def __init__(
        self, catalogue: Catalogue, chosen: str | None, keep: int, observer: Observer | None, resources: ExitStack
    ) -> None:
        self._catalogue = catalogue
        self._keep = keep
        self._observer = observer
        # Tied to the catalogue, which items share, so that an item outlives a Database that was never closed.
        self.close: Callable[[], object] = weakref.finalize(catalogue, resources.close)
        self._directory = Directory(catalogue, chosen and checked_name(chosen.rpartition("/")[2]))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    def __getitem__(self, name: str) -> Item:
        return Item(self._catalogue, *self._directory.locate(name))

    def __contains__(self, name: str) -> bool:
        return bool(self._directory.holders(ItemName.parse(name)))

    def items(self, *, all_versions: bool = False) -> list[Item]:
        states = self._directory.listed_states()
        return [Item(self._catalogue, s, item) for s in states for item in (s.items if all_versions else s.newest())]

    def _runner(self, observer: Observer | None = None) -> KeepingRunner:
        catalogue, observer = self._catalogue, observer or self._observer
        return KeepingRunner(catalogue.session, catalogue.work_schema, observer, catalogue.create, self._keep)
