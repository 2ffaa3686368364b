"""The modes that a learner searches. They are chosen on its training examples alone, so no test fold leaks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal

from xdmsql.compile.relational import profiles
from xdmsql.compile.relational.learning import category_ranks, tree_levels
from xdmsql.errors import InputError, counted
from xdmsql.mining.trees.decision_tree import Statistics, Target
from xdmsql.operators.relational.bias.modes import MAX_CONSTANTS, Mode, with_constants
from xdmsql.operators.relational.column_profile import Column
from xdmsql.operators.relational.learning.best_constants import with_chosen_constants
from xdmsql.operators.relational.learning.mode_routes import ModeRoutes
from xdmsql.operators.relational.learning.mode_screening import MAX_MODES, best_modes
from xdmsql.operators.relational.learning.task import Task
from xdmsql.operators.relational.tilde.lookahead import LOWER, UPPER, Lookahead, Move
from xdmsql.operators.relational.tilde.probe_passes import Prober
from xdmsql.steps import Relation, Sql, Step

_SIDES = {">=": UPPER, ">": UPPER, "<": LOWER, "<=": LOWER}


def with_telling_constants(
    task: Task, modes: Sequence[Mode], examples: Relation, note: Callable[[str], None]
) -> list[Mode]:
    """Choose among the values of columns with many."""
    setting, engine = task.setting, task.engine

    def most_telling(mode: Mode, held: Sql) -> Step:
        outcomes = category_ranks.outcomes(held, engine.key, engine.people, examples)
        return category_ranks.most_telling(outcomes, examples, MAX_CONSTANTS, len(task.classes))

    return with_chosen_constants(modes, setting.key_types, engine, task.context.runner, note, most_telling)


def screened(
    task: Task, modes: list[Mode], examples: Relation, note: Callable[[str], None], *, aggregates: bool
) -> list[Mode]:
    """Choose among the modes, if there are very many."""
    routes = ModeRoutes(modes, task.setting.key_types)
    if len(modes) > MAX_MODES and routes.is_tree and all(len(_open_thresholds(mode)) < 2 for mode in modes):
        return _best_alone(task, examples, modes, routes, note, aggregates=aggregates)
    return modes


def moves_of(modes: Sequence[Mode], task: Task) -> list[Move]:
    """Give each mode its constants, and leave its threshold for the data at a node to choose."""
    moves = list(map(_move, modes))
    filled = zip(moves, with_constants([move.mode for move in moves], task.engine), strict=True)
    return [move._replace(mode=mode) for move, mode in filled if mode.choices]


def origins_of(moves: Sequence[Move], task: Task) -> dict[Column, Decimal]:
    """Find a value to measure from, for each column whose values have more digits than a float can tell apart."""
    engine, columns = task.engine, dict.fromkeys((move.mode.relation, move.column) for move in moves if move.column)
    exact = [(name, c) for name, c in columns if engine.relations[name].types[c] in ("bigint", "numeric")]
    found = engine.profile.answers("origins", [profiles.crowded_value(engine.sources[name], c) for name, c in exact])
    return {column: Decimal(text) for column, text in zip(exact, found, strict=True) if text}


def target_of(task: Task, examples: Relation) -> tuple[Target, Statistics]:
    """Describe what is to be predicted, with its statistics over all the examples."""
    runner = task.context.runner
    if not task.classes:
        ((origin, *statistics),) = runner.fetch(tree_levels.spread(examples))
        return Target(task.name, origin=origin), tuple(statistics)
    sizes = dict[int, int](runner.fetch(tree_levels.class_sizes(examples)))
    return Target(task.name, task.classes), tuple(sizes.get(number, 0) for number in range(len(task.classes)))


def at_root(task: Task, examples: Relation, target: Target) -> Step:
    """Put all the examples at a tree's root."""
    origin = None if task.classes else target.origin
    return tree_levels.at_root(examples, task.engine.people, len(task.engine.key.columns), origin)


def _best_alone(
    task: Task,
    examples: Relation,
    modes: Sequence[Mode],
    routes: ModeRoutes,
    note: Callable[[str], None],
    *,
    aggregates: bool,
) -> list[Mode]:
    runner, engine, moves = task.context.runner, task.engine, moves_of(modes, task)
    lookahead = Lookahead(
        moves, engine.relations, engine.key, task.setting.key_types, None, aggregates, None, origins_of(moves, task)
    )
    (target, statistics), prober = target_of(task, examples), Prober(runner, engine)
    members = runner.run(at_root(task, examples, target))
    kept = [moves[place].declared for place in best_modes(lookahead, routes, prober, members, target, statistics)]
    runner.drop(members)
    prober.note_left_out(note)
    note(
        f"Each of {counted(len(modes), 'mode')} was tried alone, and the search went on with the best {len(kept):,}. "
        "A test that tells only together with another may be among the rest; write the modes to keep it."
    )
    return kept


def _open_thresholds(mode: Mode) -> list[str]:
    return [column for column, operator in mode.operators.items() if operator in _SIDES and column not in mode.given]


def _move(mode: Mode) -> Move:
    if len(free := _open_thresholds(mode)) > 1:
        raise InputError(
            f"TILDE finds one threshold a mode, and {mode.text} has {len(free)}. Write a mode for each, or list "
            "thresholds as in >= #[10, 100].",
            mode.place,
        )
    rest = replace(mode, operators={column: one for column, one in mode.operators.items() if column not in free})
    return Move(rest, mode, free[0], _SIDES[mode.operators[free[0]]]) if free else Move(rest, mode)
