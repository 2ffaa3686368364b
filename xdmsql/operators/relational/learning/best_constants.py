"""The constants of the modes with max-constants: never a secret or a contact detail, and of many values the best."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod

from xdmsql.compile.private_values import is_private
from xdmsql.compile.relational.atomsets import AMONG, Pattern, Test
from xdmsql.compile.relational.learning import category_ranks
from xdmsql.compile.relational.relations import typed_value
from xdmsql.errors import listed
from xdmsql.operators.protocol import Context
from xdmsql.operators.relational.bias.modes import Mode, constant_lookups
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.operators.relational.learning.mode_routes import Routes
from xdmsql.steps import Sql, Step

# From a mode and its `categories.holders`, to a ranking of its values.
Ranking = Callable[[Mode, Sql], Step]

_JOIN_SHARE = 20  # a ranking's join may have a search's limit of rows over this, or this times the largest relation


def with_chosen_constants(
    modes: Sequence[Mode],
    key_types: Sequence[str],
    engine: CoverageEngine,
    context: Context,
    ranking: Ranking,
    min_count: int | None = None,
) -> list[Mode]:
    """List the chosen constants in each such mode, and drop those that get none. `min_count` is a miner's support."""
    key_type = key_types[0] if len(key_types) == 1 and min_count else ""
    open_modes = [mode for mode in modes if mode.most_constants]
    lookups = (constant_lookups(mode, engine.sources[mode.relation], key_type, min_count or 1) for mode in open_modes)
    found = iter(engine.profile.answers("constants", [query for own in lookups for query in own.values()]))
    routes, chosen = Routes(modes, key_types), list[Mode]()
    private, ranked, by_rows = dict[str, None](), dict[str, None](), dict[str, None]()
    for mode in modes:
        if not mode.most_constants:
            chosen.append(mode)
            continue
        (column,), texts = mode.operators, [text for (text,) in next(found)]
        name, kind = f"{mode.relation}.{column}", engine.relations[mode.relation].types[column]
        if len(texts) > mode.most_constants:
            if held := _holders(mode, routes, engine):
                step = ranking(mode, held)
            else:
                step = category_ranks.commonest(
                    category_ranks.rows_with(engine.sources[mode.relation], column), 2, mode.most_constants
                )
                by_rows[name] = None
            rows = context.runner.fetch(step)
            texts = [text for text, alone, _, _ in rows if alone][: mode.most_constants]
            chosen += _grouping(mode, [(text, side) for text, _, side, _ in rows if side is not None], kind)
            if held and (not min_count or (rows and rows[0][-1] > len(rows))):
                ranked[name] = None
        if len(public := [text for text in texts if not is_private(text, column)]) < len(texts):
            private[name] = None
        if public:
            tests = tuple(Test("=", typed_value(text, kind, column)) for text in public)
            chosen.append(replace(mode, given={column: tests}))
    if ranked:
        which = "commonest of the frequent values" if min_count else "values that tell most, alone or in groups,"
        context.note(f"Only the {which} were tried for {listed(ranked)}. For more, edit max-constants in the bias.")
    if by_rows:
        context.note(
            f"The values of {listed(by_rows)} could not be counted by individual on every path, so there only those "
            "that repeat most were tried. To try others, write a mode."
        )
    if private:
        context.note(f"Left out the secrets or contact details among the values of {listed(private)}.")
    return chosen


def _grouping(mode: Mode, sides: Sequence[tuple[str, int]], kind: str) -> list[Mode]:
    """Make the mode that tests for groups of values, if there is a group of several."""
    (column,), groups = mode.operators, defaultdict[int, set[object]](set)
    for text, side in sides:
        if not is_private(text, column):
            groups[side].add(typed_value(text, kind, column))
    tests = tuple(Test(AMONG, frozenset(own)) for _, own in sorted(groups.items()) if len(own) > 1)
    grouping = replace(mode, text=f"{mode.text} in groups", operators={column: AMONG}, given={column: tests})
    return [grouping] if tests else []


def _holders(mode: Mode, routes: Routes, engine: CoverageEngine) -> Sql | None:
    """Give the mode's `categories.holders`, unless it has no route or the join is too large."""
    if not routes.is_tree:
        return None
    atoms, (column,) = routes.atoms(mode), mode.operators
    if _estimated_rows(atoms, engine) > max(engine.most_rows / _JOIN_SHARE, _JOIN_SHARE * engine.rows):
        return None
    return category_ranks.holders(atoms, column, engine.key, engine.relations, engine.sources)


def _estimated_rows(atoms: Pattern, engine: CoverageEngine) -> float:
    """Two foreign keys that meet may use few rows of their table, so there the values in use are counted."""
    fan_outs, referred = engine.fan_outs(atoms, ()), set[object]()
    for at, atom in enumerate(atoms):
        foreign = {column for key in engine.relations[atom.relation].foreign_keys for column in key.columns}
        own = {term: column for column, term in atom.arguments if column in foreign}
        if len(met := own.keys() & referred) == 1:
            (values,) = engine.profile.different_values([(atom.relation, own[met.pop()])]).values()
            fan_outs[at] = engine.profile.sizes[atom.relation] / max(values, 1)
        known = {*range(len(engine.key.columns)), *(term for one in atoms[:at] for _, term in one.arguments)}
        referred |= own.keys() - known
    return engine.people.rows * prod(fan_outs)
