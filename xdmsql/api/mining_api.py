"""The families' commands as methods. Their keywords and documentation come from each family's options.py."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from xdmsql.api.item import Item
from xdmsql.api.methods import ItemMethod, ItemsMethod, command_method, method_name
from xdmsql.api.write_api import WriteApi, checked_options
from xdmsql.language.options import Data
from xdmsql.language.values import ItemName
from xdmsql.operators.association.options import Compare, EvaluateRules, MineItemsets, MineRules, Query, Recommend
from xdmsql.operators.classification.options import MineClassifier, MineTree
from xdmsql.operators.clustering.options import Assign, MineClusters, MineSimilarity
from xdmsql.operators.commands import Shortcut, shortcut_named, shortcut_names
from xdmsql.operators.evaluation.options import Classify, Evaluate
from xdmsql.operators.relational.options import MineAtomsets, MineClauses, MineRelationalRules, MineRelationalTree
from xdmsql.operators.selection.options import Select
from xdmsql.operators.subtrees.options import MineDocumentClassifier, MineSubtrees
from xdmsql.postgres.garbage import rare_collections
from xdmsql.schema.state import State

if TYPE_CHECKING:
    from xdmsql.language.statement import Statement


# For type checkers, a command of several forms takes the options of them all.
class _AnyTree(MineTree, MineRelationalTree): ...


class _AnyClassifier(MineClassifier, MineRelationalRules, MineDocumentClassifier): ...


class _AnyEvaluation(Evaluate, EvaluateRules): ...


class MiningApi(WriteApi):
    """Every installed command is a method. Those that are listed here are known to type checkers and editors too."""

    mine_rules = ItemMethod(MineRules)
    mine_itemsets = ItemMethod(MineItemsets)
    mine_tree = ItemMethod(_AnyTree)
    mine_classifier = ItemMethod(_AnyClassifier)
    mine_atomsets = ItemMethod(MineAtomsets)
    mine_clauses = ItemMethod(MineClauses)
    mine_subtrees = ItemMethod(MineSubtrees)
    mine_similarity = ItemMethod(MineSimilarity)
    mine_clusters = ItemMethod(MineClusters)
    classify = ItemMethod(Classify)
    evaluate = ItemMethod(_AnyEvaluation)
    recommend = ItemMethod(Recommend)
    assign = ItemMethod(Assign)
    compare = ItemMethod(Compare)
    query = ItemMethod(Query)
    select = ItemsMethod(Select)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name not in map(method_name, shortcut_names()):
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}", name=name, obj=self)
            return command_method(name, gives_all=False).__get__(self)

    def statement(self, kind: str, source: Data, **options: object) -> Statement:
        """Write the statement that a command would run. `kind` is its last word, such as "rules" or "classify".

        >>> print(db.statement("itemsets", db.load("examples/sales.csv"), group="invoice", item="product", count=2))
        """
        shortcut = shortcut_named(kind)
        return self._statement(shortcut, self._with_names(shortcut, source, options, None))[1]

    def run_shortcut(self, kind: str, source: Data, **options: Any) -> list[Item]:
        """Run a command that is named by its last word, and return all the items that it makes.

        >>> db.run_shortcut("itemsets", "examples/sales.csv", group="invoice", item="product", count=2)
        """
        shortcut = shortcut_named(kind)
        notes: list[str] = []
        run = checked_options(options.get("force", False), options.get("date"), options.get("limit"))
        state, statement = self._statement(shortcut, self._with_names(shortcut, source, options, notes))
        items = self._change(state, run, lambda transition: transition.derive(statement))
        for item in items:
            item.notes[:0] = notes
        return items

    def _with_names(
        self, shortcut: Shortcut, source: Data, options: Mapping[str, Any], notes: list[str] | None
    ) -> dict[str, Any]:
        """Gather the options that are not None, with a name for each item. With `notes`, files are loaded."""
        values = {
            name: one for name, one in {shortcut.main.source_argument: source, **options}.items() if one is not None
        }
        for name in values.keys() & shortcut.item_keywords:
            values[name] = self._name_of(values[name], options.get("date"), notes)
        return values

    def _name_of(self, data: Any, date: Any, notes: list[str] | None) -> str:
        if isinstance(data, Item):
            return data.name if self[data.name].version == data.version else f"{data.name}@{data.version}"
        name = os.fspath(data) if isinstance(data, os.PathLike) else data
        if ItemName.parse(name).name and notes is not None and os.path.exists(name) and name not in self:  # noqa: PTH110
            loaded = self.load(name, date=date)
            notes += [*loaded.notes, f"{name} is the item {loaded.name}@{loaded.version}."]
            return loaded.name
        return str(name)

    @rare_collections()
    def _statement(self, shortcut: Shortcut, values: dict[str, Any]) -> tuple[State, Statement]:
        from xdmsql.operators.shortcuts.draft import Source
        from xdmsql.operators.shortcuts.named_units import separate_fields
        from xdmsql.operators.statement_reading import statement_from

        name = values.get(shortcut.main.source_argument)
        result = values.get("name") or f"{ItemName.parse(name).name}_{shortcut.kind}"
        others = [str(result), *(values[key] for key in values.keys() & shortcut.item_keywords)]
        state, item = self._directory.locate_input(str(name), *map(ItemName.parse, others))  # in one query
        source = Source(str(name), item.layout, state, self._runner)
        lists = (key for key, option in shortcut.options.items() if option.commas and key in values)
        values |= {key: separate_fields(source, values[key]) for key in lists}
        return state, statement_from(shortcut.chosen(source, values).statement(source), None, None)
