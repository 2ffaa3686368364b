"""The everyday statements as methods."""

from __future__ import annotations

import os
from collections.abc import Mapping
from datetime import date as Date
from typing import TYPE_CHECKING, Any

from xdmsql.database.changing import Changing, checked_options
from xdmsql.item import Item
from xdmsql.language.values import ItemName
from xdmsql.postgres.garbage import rare_collections
from xdmsql.schema.state import State

if TYPE_CHECKING:
    from xdmsql.language.statement import Statement

_ITEM_ARGUMENTS = ("name", "model", "rules", "clusters", "new")  # looked up together with the source


class Shortcuts(Changing):
    """Each takes the options of its command as keyword arguments, and `force`, `date` and `limit`."""

    def mine_rules(self, source: str, **arguments: Any) -> Item:
        return self.run_shortcut("rules", source, **arguments)[0]

    def mine_itemsets(self, source: str, **arguments: Any) -> Item:
        return self.run_shortcut("itemsets", source, **arguments)[0]

    def mine_tree(self, source: str, **arguments: Any) -> Item:
        return self.run_shortcut("tree", source, **arguments)[0]

    def mine_classifier(self, source: str, **arguments: Any) -> Item:
        return self.run_shortcut("classifier", source, **arguments)[0]

    def mine_atomsets(self, source: str, **arguments: Any) -> Item:
        return self.run_shortcut("atomsets", source, **arguments)[0]

    def mine_clauses(self, source: str, **arguments: Any) -> Item:
        return self.run_shortcut("clauses", source, **arguments)[0]

    def mine_subtrees(self, source: str, **arguments: Any) -> Item:
        return self.run_shortcut("subtrees", source, **arguments)[0]

    def mine_similarity(self, source: str, **arguments: Any) -> Item:
        return self.run_shortcut("similarity", source, **arguments)[0]

    def mine_clusters(self, source: str, **arguments: Any) -> Item:
        return self.run_shortcut("clusters", source, **arguments)[0]

    def classify(self, model: str, source: str, **arguments: Any) -> Item:
        return self.run_shortcut("classify", source, model=model, **arguments)[0]

    def evaluate(self, model: str, source: str, **arguments: Any) -> Item:
        return self.run_shortcut("evaluate", source, model=model, **arguments)[0]

    def recommend(self, rules: str, source: str, **arguments: Any) -> Item:
        return self.run_shortcut("recommend", source, rules=rules, **arguments)[0]

    def assign(self, clusters: str, source: str, **arguments: Any) -> Item:
        return self.run_shortcut("assign", source, clusters=clusters, **arguments)[0]

    def compare(self, old: str, new: str | None = None, **arguments: Any) -> Item:
        return self.run_shortcut("compare", old, new=new, **arguments)[0]

    def query(self, source: str, *queries: str, **arguments: Any) -> Item:
        return self.run_shortcut("query", source, queries=queries, **arguments)[0]

    def select(self, source: str, **arguments: Any) -> list[Item]:
        """The selection, then the test set if there is a split."""
        return self.run_shortcut("select", source, **arguments)

    def statement(self, kind: str, source: str, **arguments: Any) -> Statement:
        """What a shortcut would run. `kind` is the last word of its command, such as "rules" or "classify"."""
        return self._shortcut(kind, source, arguments)[1]

    def run_shortcut(
        self,
        kind: str,
        source: str,
        *,
        force: bool = False,
        date: Date | str | None = None,
        limit: int | None = None,
        **arguments: Any,
    ) -> list[Item]:
        """A `source` that is no item, but a file or folder, is loaded first."""
        source, notes = os.fspath(source) if isinstance(source, os.PathLike) else source, []
        if ItemName.parse(source).name and os.path.exists(source) and source not in self:  # noqa: PTH110
            loaded = self.load(source, date=date)
            source, notes = loaded.name, [*loaded.notes, f"{source} is the item {loaded.name}@{loaded.version}."]
        state, statement = self._shortcut(kind, source, arguments)
        items = self._change(
            state, checked_options(force, date, limit), lambda transition: transition.derive(statement)
        )
        for item in items:
            item.notes[:0] = notes
        return items

    @rare_collections()
    def _shortcut(self, kind: str, source: str, arguments: Mapping[str, Any]) -> tuple[State, Statement]:
        from xdmsql.shortcuts import statement_for
        from xdmsql.shortcuts.clauses import Source

        usual_name = f"{ItemName.parse(source).name}_{kind}"
        named = (usual_name, *(arguments.get(key) for key in _ITEM_ARGUMENTS))
        others = [ItemName.parse(name) for name in named if isinstance(name, str)]
        state, item = self._directory.locate_input(source, *others)
        return state, statement_for(kind, Source(source, item.layout, state), arguments)
