"""The families' commands as methods. Their keywords and documentation come from each family's options.py."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from xdmsql.api.declared_methods import ItemMethod, ItemsMethod, command_method, method_name
from xdmsql.api.item import Item
from xdmsql.api.write_api import WriteApi, checked_options
from xdmsql.errors import InputError
from xdmsql.language.options import Data
from xdmsql.language.values import ItemName
from xdmsql.operators.commands import LoadOptions, Shortcut, shortcut_named, shortcut_names
from xdmsql.postgres.runner import Runner
from xdmsql.schema.attachments import check_attachment
from xdmsql.schema.layout import Attachment, Table
from xdmsql.schema.state import State

if TYPE_CHECKING:
    from xdmsql.language.statement import Statement
    from xdmsql.operators.association.options import (
        Compare,
        EvaluateOffers,
        EvaluateRules,
        MineItemsets,
        MineRecommender,
        MineRules,
        Query,
        Recommend,
    )
    from xdmsql.operators.classification.options import MineClassifier, MineModel, MineTree
    from xdmsql.operators.classification.subgroup_options import MineSubgroups
    from xdmsql.operators.clustering.options import Assign, MineClusters, MineSimilarity
    from xdmsql.operators.evaluation.options import Classify, Evaluate
    from xdmsql.operators.relational.features.options import MineFeatureModel, MineFeatures
    from xdmsql.operators.relational.features.subgroup_options import MineFeatureSubgroups
    from xdmsql.operators.relational.options import (
        MineAtomsets,
        MineClauses,
        MineRelationalRules,
        MineRelationalTree,
        MineRulesAcrossTables,
    )
    from xdmsql.operators.selection.options import Select
    from xdmsql.operators.subtrees.options import MineDocumentClassifier, MineSubtrees

    # For type checkers, a command of several forms takes the options of them all. Where two differ, the first holds.
    class _AnyModel(MineModel, MineFeatureModel): ...

    class _AnyRules(MineRules, MineRulesAcrossTables):  # type: ignore[misc]
        key: str | None = None  # type: ignore[assignment]

    class _AnySubgroups(MineSubgroups, MineFeatureSubgroups): ...

    class _AnyTree(MineTree, MineRelationalTree): ...

    class _AnyClassifier(MineClassifier, MineRelationalRules, MineDocumentClassifier): ...

    class _AnyEvaluation(Evaluate, EvaluateRules, EvaluateOffers): ...  # type: ignore[misc]


class MiningApi(WriteApi):
    """Every installed command is a method. Those that are listed here are known to type checkers and editors too."""

    mine_rules = ItemMethod(lambda: _AnyRules)
    mine_itemsets = ItemMethod(lambda: MineItemsets)
    mine_recommender = ItemMethod(lambda: MineRecommender)
    mine_subgroups = ItemMethod(lambda: _AnySubgroups)
    mine_features = ItemMethod(lambda: MineFeatures)
    mine_model = ItemMethod(lambda: _AnyModel)
    mine_tree = ItemMethod(lambda: _AnyTree)
    mine_classifier = ItemMethod(lambda: _AnyClassifier)
    mine_atomsets = ItemMethod(lambda: MineAtomsets)
    mine_clauses = ItemMethod(lambda: MineClauses)
    mine_subtrees = ItemMethod(lambda: MineSubtrees)
    mine_similarity = ItemMethod(lambda: MineSimilarity)
    mine_clusters = ItemMethod(lambda: MineClusters)
    classify = ItemMethod(lambda: Classify)
    evaluate = ItemMethod(lambda: _AnyEvaluation)
    recommend = ItemMethod(lambda: Recommend)
    assign = ItemMethod(lambda: Assign)
    compare = ItemMethod(lambda: Compare)
    query = ItemMethod(lambda: Query)
    select = ItemsMethod(lambda: Select)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name not in map(method_name, shortcut_names()):
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}", name=name, obj=self)
            return command_method(name, gives_all=False).__get__(self)

    def statement(self, kind: str, source: Data, **options: object) -> Statement:
        """Write the statement that a command would run. `kind` is its last word, such as "rules" or "classify".

        The options are those of the command's own method. It stores nothing, so its data must be loaded.

        >>> print(db.statement("itemsets", sales, group="invoice", item="product", count=2))
        """
        shortcut = shortcut_named(kind)
        values = _given(shortcut, source, options)
        if any(_is_loadable(values[key]) for key in values.keys() & shortcut.item_keywords):
            raise InputError("A statement reads items. Load the file or data frame first, and pass its item.")
        return self._statement(shortcut, values)[1]

    def run_shortcut(self, kind: str, source: Data, **options: object) -> list[Item]:
        """Run a command that is named by its last word, and return all the items that it makes.

        >>> db.run_shortcut("itemsets", sales, group="invoice", item="product", count=2)
        """
        shortcut = shortcut_named(kind)
        values = _given(shortcut, source, options)
        run = checked_options(values.get("force", False), values.get("date"), values.get("limit"))
        notes = self._load_inputs(shortcut, values)
        state, statement = self._statement(shortcut, values)
        items = self._change(state, run, lambda transition: transition.derive(statement))
        for item in items:
            item.notes[:0] = notes
        return items

    def _load_inputs(self, shortcut: Shortcut, values: dict[str, Any]) -> list[str]:
        """Replace each path and data frame among the values by its item, and return the notes of loading them."""
        inputs = {key: data for key, data in values.items() if key in shortcut.item_keywords}
        if not any(_is_loadable(data) or _names_file(data) for data in inputs.values()):
            return []
        directory, _ = self._place_of(*inputs.values())
        notes = []
        for key, data in inputs.items():
            if _is_loadable(data) or (_names_file(data) and not directory.holders(ItemName.parse(data))):
                is_path = isinstance(data, str | os.PathLike)
                has_layout = "items_in" in values and key == shortcut.main.source_argument
                layout = {name: values[name] for name in ("items_in", "ignore") if has_layout and name in values}
                options = LoadOptions(source=data, date=values.get("date"), **layout)
                item = values[key] = self._load(directory, options, for_command=True)
                label = os.fspath(data) if is_path else "The data frame"
                notes += [*item.notes, f"{label} is the item {item.name}@{item.version}."]
        return notes

    def _statement(self, shortcut: Shortcut, values: dict[str, Any]) -> tuple[State, Statement]:
        from xdmsql.operators.shortcuts.draft import Source
        from xdmsql.operators.shortcuts.named_units import separate_fields
        from xdmsql.operators.statement_reading import statement_from

        inputs = {key: data for key, data in values.items() if key in shortcut.item_keywords}
        directory, texts = self._place_of(*inputs.values())
        names, main = dict(zip(inputs, texts, strict=True)), shortcut.main.source_argument
        result = values.get("name") or f"{ItemName.parse(names[main]).name}_{shortcut.kind}"
        state, item = directory.locate_input(names[main], *map(ItemName.parse, [str(result), *texts]))  # in one query
        for key, data in inputs.items():
            # The newest version goes by its bare name, so that `refresh` follows later ones.
            if isinstance(data, Item) and state.is_newest(state.get(ItemName(data.name, data.version))):
                names[key] = data.name
        source = Source(names[main], item.layout, state, self._reading)
        lists = (key for key, option in shortcut.options.items() if option.commas and key in values)
        values = values | names | {key: separate_fields(source, values[key]) for key in lists}
        return state, statement_from(shortcut.chosen(source, values).statement(source), None, None)

    @contextmanager
    def _reading(self, item: str, tables: Sequence[Table]) -> Iterator[Runner]:
        """Lend a runner that sees attached tables as a run does. What it asks is no step of any derivation."""
        session = self._catalogue.session
        access = [check_attachment(session.main, one, item) for one in tables if isinstance(one.source, Attachment)]
        with (
            Runner(session, self._catalogue.work_schema) as runner,
            runner.reading(access) if access else nullcontext(),
        ):
            yield runner


def _given(shortcut: Shortcut, source: Data, options: Mapping[str, object]) -> dict[str, Any]:
    given = {name: value for name, value in options.items() if value is not None}
    return {shortcut.main.source_argument: source, **given}


def _is_loadable(data: object) -> bool:
    """Tell whether a value is a path or a data frame, and so cannot be an item's name."""
    from xdmsql.readers.frames import is_frame

    return isinstance(data, os.PathLike) or is_frame(data)


def _names_file(data: object) -> bool:
    return isinstance(data, str) and os.path.exists(data)  # noqa: PTH110 - Path would take "" for the folder
