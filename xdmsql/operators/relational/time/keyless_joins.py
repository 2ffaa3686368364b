"""The joins that modes and background rules make without a foreign key, along which the future can be read too."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from dataclasses import replace
from itertools import combinations

from xdmsql.compile.relational.atomsets import atoms_in
from xdmsql.compile.relational.background import strata_for
from xdmsql.compile.relational.relations import MOMENT, Relations, domain
from xdmsql.operators.relational.bias.key_bias import root_column
from xdmsql.operators.relational.column_profile import Column
from xdmsql.operators.relational.setting import Setting
from xdmsql.schema.graph_closure import reachable
from xdmsql.schema.layout import ForeignKey


def with_keyless_joins(setting: Setting, used: Collection[str]) -> Relations:
    """Give the relations a foreign key for each other join that the modes, or the rules of those `used`, allow."""
    relations, key = setting.relations, setting.key.relation
    joins: dict[str, list[ForeignKey]] = defaultdict(list)
    for columns in _joined_columns(setting, used):
        has_key = any(name == key for name, _ in columns)  # then the shortest way to each is from there
        for one, other in combinations(sorted(columns, key=lambda column: (column[0] != key, column)), 2):
            is_keyless = one[0] != other[0] and root_column(relations, *one) != root_column(relations, *other)
            if is_keyless and (one[0] == key or not has_key):
                joins[other[0]].append(ForeignKey((other[1],), one[0], (one[1],)))
    return {name: replace(one, foreign_keys=(*one.foreign_keys, *joins[name])) for name, one in relations.items()}


def _joined_columns(setting: Setting, used: Collection[str]) -> Iterator[list[Column]]:
    """Group the stored columns that a type or a variable connects. Joins by date lead to no later row."""
    links: dict[Hashable, set[Hashable]] = defaultdict(set)
    for column, name in _occurrences(setting, used):
        links[column].add(name)
        links[name].add(column)
    waiting = [
        (name, column)
        for name, relation in setting.relations.items()
        for column, kind in relation.types.items()
        if name in setting.stored and (name, column) in links and domain(kind) != MOMENT
    ]
    while waiting:
        first: Hashable = waiting[0]
        joined = reachable([first], links.__getitem__)
        yield [column for column in waiting if column in joined]
        waiting = [column for column in waiting[1:] if column not in joined]


def _occurrences(setting: Setting, used: Collection[str]) -> Iterator[tuple[Column, Hashable]]:
    """Pair columns with the types that the key and the modes give them, and with the variables of rules."""
    key = setting.key
    for column, kind in zip(key.columns, setting.key_types, strict=False):
        yield (key.relation, column), kind
    for mode in setting.modes:
        for column, (_, kind) in mode.variables.items():
            yield (mode.relation, column), kind
    rules = (rule for stratum in strata_for(setting.strata, used) for rule in stratum.rules)
    for number, rule in enumerate(rules):
        head = zip(setting.relations[rule.predicate].types, rule.head, strict=True)
        for name, arguments in ((rule.predicate, head), *((a.relation, a.arguments) for a in atoms_in(rule.body))):
            yield from (((name, column), (number, term)) for column, term in arguments if isinstance(term, int))
