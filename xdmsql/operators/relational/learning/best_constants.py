"""The constants of the modes with max-constants: never a secret or a contact detail, and of many values the best."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod

from xdmsql.compile.private_values import is_private
from xdmsql.compile.relational.atomsets import AMONG, Test
from xdmsql.compile.relational.learning import category_ranks
from xdmsql.compile.relational.relations import typed_value
from xdmsql.errors import listed
from xdmsql.operators.relational.bias.modes import Mode, constant_lookups
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.operators.relational.learning.join_estimates import estimate_join, most_optional_rows
from xdmsql.operators.relational.learning.mode_routes import ModeRoutes
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Sql, Step

# From a mode and its `categories.holders`, to a ranking of its values.
Ranking = Callable[[Mode, Sql], Step]


def with_chosen_constants(
    modes: Sequence[Mode],
    key_types: Sequence[str],
    engine: CoverageEngine,
    runner: Runner,
    note: Callable[[str], None],
    ranking: Ranking,
    min_count: int | None = None,
) -> list[Mode]:
    """List the chosen constants in each such mode, and drop those that get none. `min_count` is a miner's support."""
    key_type = key_types[0] if len(key_types) == 1 and min_count else ""
    open_modes = [mode for mode in modes if mode.most_constants]
    lookups = (constant_lookups(mode, engine.sources[mode.relation], key_type, min_count or 1) for mode in open_modes)
    found = iter(engine.profile.answers("constants", [query for own in lookups for query in own.values()]))
    routes, chosen = ModeRoutes(modes, key_types), list[Mode]()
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
            rows = runner.fetch(step)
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
        note(f"Only the {which} were tried for {listed(ranked)}. For more, edit max-constants in the bias.")
    if by_rows:
        note(
            f"The values of {listed(by_rows)} could not be counted by individual on every path, so there only those "
            "that repeat most were tried. To try others, write a mode."
        )
    if private:
        note(f"Left out the secrets or contact details among the values of {listed(private)}.")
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


def _holders(mode: Mode, routes: ModeRoutes, engine: CoverageEngine) -> Sql | None:
    """Give the mode's `categories.holders`, unless it has no route or the join is too large."""
    if not routes.is_tree:
        return None
    atoms, (column,) = routes.atoms(mode), mode.operators
    if engine.people.rows * prod(estimate_join(atoms, engine).fan_outs) > most_optional_rows(engine):
        return None
    return category_ranks.holders(atoms, column, engine.key, engine.relations, engine.sources)
