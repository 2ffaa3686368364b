"""The modes of a search: those that its statement writes, or else those that follow from the keys."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from lxml import etree

from xdmsql.compile.private_values import private_note
from xdmsql.compile.relational.learning import category_ranks
from xdmsql.compile.relational.relations import MOMENT, TEXT, domain
from xdmsql.errors import InputError, counted, listed
from xdmsql.language.statement import Clause
from xdmsql.operators.measures import min_count
from xdmsql.operators.protocol import Context
from xdmsql.operators.relational.bias.key_bias import FEW_VALUES, MAX_HOPS, KeyBias
from xdmsql.operators.relational.bias.modes import Mode, check_reachable, with_constants
from xdmsql.operators.relational.column_profile import Column
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.operators.relational.learning.best_constants import with_chosen_constants
from xdmsql.operators.relational.setting import Setting
from xdmsql.steps import Sql, Step

Wanted = Iterable[tuple[str, Iterable[str]]]  # relations, each with columns

_COMMONEST = 10  # values of a column with many that a miner takes, since it combines each two


def frequent_modes(
    setting: Setting, context: Context, support: Clause, limits: Mapping[str, Any]
) -> tuple[CoverageEngine, list[Mode], int]:
    """Prepare a miner: give its engine, the modes with the constants that may be frequent, and the least count."""
    engine = mining_engine(setting, context, limits, _COMMONEST)
    least = min_count(support, engine.people.rows)
    context.note_support(f"The support comes to a count of {least:,}.", [engine.people.rows])
    return engine, with_frequent_constants(setting.modes, setting, context, engine, least), least


def mining_engine(setting: Setting, context: Context, limits: Mapping[str, Any], commonest: int) -> CoverageEngine:
    """Make a miner's engine, and the modes if none are written. A column with many values gets its `commonest`."""
    if not setting.modes:
        return infer_modes(setting, context, limits, commonest=commonest)
    check_reachable(setting.modes, setting.key_types)
    return setting.engine((mode.relation, mode.columns) for mode in setting.modes)


def with_frequent_constants(
    modes: Sequence[Mode], setting: Setting, context: Context, engine: CoverageEngine, least: int
) -> list[Mode]:
    """Give the modes the constants that may hold for `least` individuals."""
    key_type = setting.key_types[0] if len(setting.key_types) == 1 else ""

    def commonest(mode: Mode, held: Sql) -> Step:
        return category_ranks.commonest(held, least, mode.most_constants)

    chosen = with_chosen_constants(modes, setting.key_types, engine, context.runner, context.note, commonest, least)
    modes = with_constants(chosen, engine, key_type, least)
    engine.blame = lambda name: f"the mode {listed((mode.text for mode in modes if mode.relation == name), most=2)}"
    return modes


def infer_modes(
    setting: Setting,
    context: Context,
    limits: Mapping[str, Any],
    also: Wanted = (),
    *,
    learning: bool = False,
    commonest: int = 0,
) -> CoverageEngine:
    """Make the modes from the keys, and write them into the derivation. The engine `also` reads what is given."""
    relations, key = setting.relations, setting.key.relation
    derived = {
        name: setting.origins(name)
        for stratum in setting.strata
        for name in stratum.predicates
        if relations[name].types.keys() - relations[name].ignored and not (learning and name == key)
    }
    if len(setting.stored) > 1 and not derived and not is_linked(setting):
        raise InputError(
            f"No foreign key leads from or to {key}, and none was found. Load or attach the tables again with "
            "--key invoice.id --foreign-key line.invoice_id=invoice.id, or write the BIAS yourself."
        )
    inferred = KeyBias(relations, setting.key, setting.key_types, learning=learning)
    open_columns = ((n, relations[n].types.keys() - relations[n].ignored) for n in (*inferred.relations, *derived))
    engine = setting.engine([*open_columns, *also])
    columns = inferred.testable_columns(engine.sources, derived)
    private = private_columns(setting, context, engine, columns)
    texts = inferred.modes(engine.profile, engine.sources, derived, private)
    counts = {} if learning else engine.profile.different_values(c for c in columns if c not in private)
    adopt_modes(
        setting, context, limits, texts, many={column: commonest for column in counts if counts[column] > FEW_VALUES}
    )
    _note_left_out(setting, context, inferred, tests_arrays=limits.get("derived") == "YES")
    return engine


def private_columns(
    setting: Setting, context: Context, engine: CoverageEngine, columns: Iterable[Column]
) -> set[Column]:
    """Find the columns whose values an automatic bias must not show, and note them."""
    names = {
        (name, column): column if name in setting.stored else setting.origins(name).get(column, (name, column))[1]
        for name, column in columns
        if domain(setting.relations[name].types[column]) != MOMENT
    }
    if private := engine.profile.private_columns(names):
        context.note(private_note(map(".".join, private)))
    return set(private)


def _note_left_out(setting: Setting, context: Context, bias: KeyBias, *, tests_arrays: bool) -> None:
    reached, relations = bias.relations, setting.relations
    read = reached.union(*(stratum.needs for stratum in setting.strata))
    if apart := [n for n, one in relations.items() if n in setting.stored - read and one.types.keys() - one.ignored]:
        context.note(f"Left out, since no path of up to {MAX_HOPS} foreign keys leads there: {listed(apart)}.")
    if bias.cut_short:
        context.note(f"The paths are many, so some longer ones to {listed(sorted(bias.cut_short))} were left out.")
    if arrays := [".".join(column) for column in setting.arrays if column[0] in reached and not tests_arrays]:
        context.note(f"Left out as arrays: {listed(arrays)}.")
    if empty := [f"{name}.{column}" for name in sorted(reached) for column in relations[name].empty]:
        context.note(f"Left out as empty XML elements or attributes: {listed(empty)}.")
    if codes := sorted(map(".".join, bias.without_constants)):
        context.note(f"Single values of {listed(codes)} were not tried. If those are codes, write a mode with #.")


def is_linked(setting: Setting) -> bool:
    """Tell whether a foreign key joins the key relation and another."""
    links = [(name, key.table) for name, relation in setting.relations.items() for key in relation.foreign_keys]
    return any(setting.key.relation in link and len(setting.relations.keys() & link) == 2 for link in links)


def adopt_modes(
    setting: Setting,
    context: Context,
    limits: Mapping[str, Any],
    texts: Sequence[str],
    origin: str = "keys",
    many: Mapping[Column, int] | None = None,
) -> None:
    """Read the modes, and write them into the derivation. `many` has how many values a column with many gets."""
    modes = (setting.read_mode(text, setting.bias) for text in texts)
    setting.modes = [replace(mode, most_constants=_most_constants(mode, setting, many or {})) for mode in modes]
    written = etree.Element("BIAS", {name: str(value) for name, value in limits.items()})
    keys = (key.written(name) for name, one in setting.relations.items() for key in one.foreign_keys if key.found)
    if found := ", ".join(keys):
        context.note(f"These foreign keys were found, not declared: {found}.")
        in_comment = re.sub(r"-(?=-)|[\x00-\x1f]", "_", found)
        written.append(etree.Comment(f" Foreign keys that were found, not declared: {in_comment} "))
    for ignore in setting.bias.all("IGNORE"):
        etree.SubElement(written, "IGNORE", column=ignore["column"])
    for text, mode in zip(texts, setting.modes, strict=True):
        attributes = {"max-constants": str(mode.most_constants)} if mode.most_constants else {}
        etree.SubElement(written, "MODE", attributes).text = text
    context.complete_statement(written)
    size = counted(len(texts), "mode")
    context.note(f"The bias has {size} from the {origin}. It is in the derivation, ready to edit.")


def _most_constants(mode: Mode, setting: Setting, many: Mapping[Column, int]) -> int:
    for column in mode.operators:
        if domain(setting.relations[mode.relation].types[column]) == TEXT:
            return many.get((mode.relation, column), FEW_VALUES)
    return 0
