"""Barring from a learner the relations and columns that its class is made of."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from xdmsql.compile.relational.atomsets import Atom, atoms_in
from xdmsql.compile.relational.background import strata_for
from xdmsql.compile.relational.name_resolution import column_named, relation_named
from xdmsql.errors import InputError, listed, located
from xdmsql.language.statement import Clause
from xdmsql.operators.relational.bias.key_bias import root_column
from xdmsql.operators.relational.bias.modes import Mode
from xdmsql.operators.relational.learning.view_definitions import ViewDefinitions
from xdmsql.operators.relational.setting import Setting


@dataclass
class Barred:
    """The relations and columns that a model may not read.

    They are barred for every individual, so no route leads back to an individual's own class, or to a test fold's.
    """

    relations: set[str] = field(default_factory=set)
    columns: set[tuple[str, str]] = field(default_factory=set)

    def covers(self, relation: str, columns: Iterable[str]) -> bool:
        return relation in self.relations or any((relation, column) in self.columns for column in columns)

    def admits(self, mode: Mode) -> bool:
        return not self.covers(mode.relation, mode.columns)

    def __str__(self) -> str:
        columns = (f"{name}.{column}" for name, column in self.columns if name not in self.relations)
        return listed(sorted([*self.relations, *columns]), most=100)


def bar(
    setting: Setting,
    views: ViewDefinitions,
    label: Sequence[Atom],
    fold: Sequence[Atom],
    allowed: Sequence[Clause],
    *,
    is_class_dated: bool,
) -> Barred:
    """Find what the atoms of the class and the fold would leak through, and make the setting ignore it."""
    own = _read_by(setting, [*label, *fold])
    below = strata_for(setting.strata, (atom.relation for atom in label))
    read = [atom for stratum in below for rule in stratum.rules for atom in atoms_in(rule.body)]
    defining = {atom.relation for atom in (*label, *read) if _reads_values(setting, atom)}
    behind = [atom for name in defining for atom in views.body(name)]
    # Where each example has its own time, the class item's rows from before it are fair to see.
    past = setting.timeline.has_events if setting.timeline and is_class_dated else lambda _: False
    made_of = [*read, *behind, *(atom for atom in views.class_body if not past(atom.relation))]
    barred = _read_by(setting, [*made_of, *views.inputs([*label, *made_of])])
    for atom in (atom for atom in fold if atom.relation not in setting.stored):
        origins = setting.origins(atom.relation)
        barred.columns |= {
            origins[column] for name, column in own.columns if name == atom.relation and column in origins
        }
    for clause in allowed:
        _allow(setting, barred, own, clause)
    barred.relations |= own.relations
    barred.columns |= own.columns
    relations = setting.relations
    # The head of a Prolog example is both a fact and the example's class.
    if (heads := setting.example_heads()) and (heads & barred.relations or barred.covers("example", ["class"])):
        barred.relations |= heads
        barred.columns.add(("example", "class"))
    while copies := (_referring(setting, barred) | _generated(setting, views, barred)) - barred.columns:
        barred.columns |= copies
    _bar_views(setting, views, barred, defining)
    for clause in allowed:
        name = relation_named(clause["relation"].strip(), relations).name
        if views.body(name) or any(name == table for table, _ in views.generated):
            _allow(setting, barred, own, clause)
    for stratum in setting.strata:
        atoms = (atom for rule in stratum.rules for atom in atoms_in(rule.body))
        if any(barred.covers(atom.relation, dict(atom.arguments)) for atom in atoms):
            barred.relations.update(stratum.predicates)
    for name, relation in relations.items():
        closed = {column for column in relation.types if barred.covers(name, [column])}
        relation.ignored |= closed - set(setting.key.columns if name == setting.key.relation else ())
    return barred


def _referring(setting: Setting, barred: Barred) -> set[tuple[str, str]]:
    """Find foreign keys that hold the values of a barred column, or tell which individuals a barred relation has."""
    relations, found = setting.relations, set()
    individuals = {root_column(relations, setting.key.relation, column) for column in setting.key.columns}
    for name in setting.stored:
        for key in relations[name].foreign_keys:
            for column, target in zip(key.columns, key.references, strict=True):
                tells = key.table in barred.relations and root_column(relations, name, column) in individuals
                if (tells or (key.table, target) in barred.columns) and column not in _identity(setting, name):
                    found.add((name, column))
    return found


def _generated(setting: Setting, views: ViewDefinitions, barred: Barred) -> set[tuple[str, str]]:
    found = (column for column, inputs in views.generated.items() if barred.covers(column[0], inputs))
    return {(name, column) for name, column in found if column not in _identity(setting, name)}


def _bar_views(setting: Setting, views: ViewDefinitions, barred: Barred, defining: set[str]) -> None:
    """Bar the views that read something barred.

    PostgreSQL does not tell for which of its columns a view reads, so the individuals' own view loses those by name.
    """
    for name in sorted(setting.stored):
        atoms = (atom for atom in views.body(name) if barred.covers(atom.relation, dict(atom.arguments)))
        read = {column for atom in atoms for column, _ in atom.arguments}
        if not (identity := _identity(setting, name)):
            if read:
                barred.relations.add(name)
        elif name not in defining:  # else what it reads was barred for its sake
            barred.columns |= {(name, column) for column in read & setting.relations[name].types.keys() - identity}


def _reads_values(setting: Setting, atom: Atom) -> bool:
    """Tell whether an atom says more than that an individual is one."""
    identity = _identity(setting, atom.relation)
    return not identity or not identity.issuperset(dict(atom.arguments))


def _read_by(setting: Setting, atoms: Iterable[Atom]) -> Barred:
    """Bar what atoms read: in the individuals' own tables just those columns, and any other relation whole."""
    barred = Barred()
    for atom in atoms:
        if identity := _identity(setting, atom.relation):
            barred.columns |= {(atom.relation, column) for column, _ in atom.arguments if column not in identity}
        else:
            barred.relations.add(atom.relation)
    return barred


def _identity(setting: Setting, name: str) -> set[str]:
    """Give the columns of a relation that say which individual a row is."""
    key = setting.key
    roots = [(key.relation, column) for column in key.columns]
    roots += [root_column(setting.relations, *root) for root in roots]
    return {column for relation, column in roots if relation == name}


def _allow(setting: Setting, barred: Barred, own: Barred, clause: Clause) -> None:
    with located(clause.place):
        relation = relation_named(clause["relation"].strip(), setting.relations)
        given = [column_named(clause["column"].strip(), relation)] if "column" in clause.values else []
        if own.covers(relation.name, given):
            raise InputError(f"{'.'.join([relation.name, *given])} is the class or the fold, so it cannot be allowed.")
    if relation.name in barred.relations:
        barred.relations.remove(relation.name)
        barred.columns |= {(relation.name, column) for column in relation.types}
    barred.columns -= {(relation.name, column) for column in given or relation.types} - own.columns
