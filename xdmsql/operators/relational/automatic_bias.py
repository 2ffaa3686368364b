"""The modes of a search: those that its statement writes, or else those that follow from the keys."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from lxml import etree

from xdmsql.errors import InputError, counted, listed
from xdmsql.language.statement import Clause
from xdmsql.learn.relational.coverage import CoverageEngine
from xdmsql.learn.relational.key_bias import KeyBias
from xdmsql.learn.relational.modes import Mode, check_reachable, with_constants
from xdmsql.operators.measures import min_count
from xdmsql.operators.protocol import Context
from xdmsql.operators.relational.setting import Setting

Wanted = Iterable[tuple[str, Iterable[str]]]  # relations, each with columns


def frequent_modes(
    setting: Setting, context: Context, support: Clause, limits: Mapping[str, Any]
) -> tuple[CoverageEngine, list[Mode], int]:
    """The modes with the constants that may reach the support, and the count that this comes to."""
    if setting.modes:
        check_reachable(setting.modes, setting.key_types)
        engine = setting.engine((mode.relation, mode.columns) for mode in setting.modes)
    else:
        engine = infer_modes(setting, context, limits)
    least = min_count(support, engine.people.rows)
    context.note_support(f"The support comes to a count of {least:,}.", [engine.people.rows])
    key_type = setting.key_types[0] if len(setting.key_types) == 1 else ""
    modes = with_constants(setting.modes, engine, key_type, least)
    engine.blame = lambda name: f"the mode {listed((mode.text for mode in modes if mode.relation == name), most=2)}"
    return engine, modes, least


def infer_modes(
    setting: Setting, context: Context, limits: Mapping[str, Any], also: Wanted = (), *, learning: bool = False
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
            f"No foreign key leads from or to {key}, so there is nothing to follow. Declare keys with "
            "ALTER TABLE line ADD FOREIGN KEY (invoice_id) REFERENCES invoice and attach again, or with "
            "load --key invoice.id --foreign-key line.invoice_id=invoice.id. Or write the BIAS yourself."
        )
    inferred = KeyBias(relations, setting.key, setting.key_types, learning=learning)
    open_columns = ((n, relations[n].types.keys() - relations[n].ignored) for n in (*inferred.relations, *derived))
    engine = setting.engine([*open_columns, *also])
    adopt_modes(setting, context, limits, inferred.modes(engine.profile, engine.sources, derived))
    return engine


def is_linked(setting: Setting) -> bool:
    """Whether a foreign key joins the key relation and another."""
    links = [(name, key.table) for name, relation in setting.relations.items() for key in relation.foreign_keys]
    return any(setting.key.relation in link and len(setting.relations.keys() & link) == 2 for link in links)


def adopt_modes(
    setting: Setting, context: Context, limits: Mapping[str, Any], texts: Sequence[str], origin: str = "keys"
) -> None:
    setting.modes = [setting.read_mode(text, setting.bias) for text in texts]
    written = etree.Element("BIAS", {name: str(value) for name, value in limits.items()})
    for ignore in setting.bias.all("IGNORE"):
        etree.SubElement(written, "IGNORE", column=ignore["column"])
    for text in texts:
        etree.SubElement(written, "MODE").text = text
    context.complete_statement(written)
    context.note(
        f"The bias has {counted(len(texts), 'mode')} from the {origin}. It is in the derivation, ready to edit."
    )
