"""A task as its learner sees it: with derived columns and their modes, and each example at its own moment."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from xdmsql.compile.relational.background import read_background, strata_for
from xdmsql.compile.relational.derived_columns import DerivedColumn
from xdmsql.compile.relational.learning import perspective as seeing
from xdmsql.compile.relational.learning.demand_routes import Hop, Route, own_route, routes_of
from xdmsql.compile.relational.learning.perspective import Perspective, Views
from xdmsql.compile.relational.relations import MOMENT, TEXT, Source, domain
from xdmsql.compile.relational.time.timeline import Timeline
from xdmsql.errors import listed
from xdmsql.language.prolog import Program
from xdmsql.operators.protocol import Context
from xdmsql.operators.relational.bias.automatic_bias import private_columns
from xdmsql.operators.relational.bias.key_bias import FEW_VALUES, learned_tests, mode_text
from xdmsql.operators.relational.bias.modes import Mode
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.operators.relational.learning.everyday_values import everyday_values
from xdmsql.operators.relational.learning.leaks import Barred
from xdmsql.operators.relational.learning.mode_routes import ModeRoutes
from xdmsql.operators.relational.learning.seen_relations import seen_sources, with_background
from xdmsql.operators.relational.setting import Setting
from xdmsql.operators.relational.time.moments import ExampleTable
from xdmsql.operators.relational.wording.clause_text import rule_text
from xdmsql.schema.layout import EXAMPLE
from xdmsql.schema.names import sql_name, unused
from xdmsql.steps import Relation

# Where features sum up the history, its single rows are searched only if the examples together see few.
FEW_SEEN_ROWS = 20_000  # or those of the largest relation, if that is more

_MOMENT_TYPE = "xdm_moment"  # in modes
_FROM_THE_MOMENT = {">=": "<=", ">": "<", "<": ">", "<=": ">="}  # a later date is fewer days ago

Handle = tuple[str, tuple[tuple[str, str], ...]]  # a relation, with the columns and types by which modes find a row


class ExampleView(NamedTuple):
    perspective: Perspective
    setting: Setting  # with the key, relations, background and modes of the perspective
    engine: CoverageEngine


def derived_from(setting: Setting) -> list[tuple[str, list[str]]]:
    """List the columns that derived ones may come from, and that the modes themselves need not name."""
    names = dict.fromkeys(name for name, _ in _handles(setting) if setting.modes)
    plain = [(name, list(setting.relations[name].types.keys() - setting.relations[name].ignored)) for name in names]
    return [*plain, *((name, [column]) for name, column in setting.arrays)]


def example_view(
    base: Setting,
    engine: CoverageEngine,
    context: Context,
    table: ExampleTable,
    barred: Barred,
    *,
    derives: bool,
    has_features: bool,
) -> ExampleView:
    """See a task's data from its examples. Unless it `derives` more, only distances from the moment are added."""
    examples, timeline = table.table, base.timeline
    derived = _derived_columns(base, engine, context, examples, timeline, barred, derives=derives)
    if not (perspective := Perspective(timeline, derived)):
        return ExampleView(perspective, base, engine)
    setting = _seen_setting(base, perspective)
    views = Views(perspective, setting.key, setting.relations, engine.sources, examples)
    strata = strata_for(setting.strata, (mode.relation for mode in base.modes))
    views = with_background(views, strata, base, engine.rows)
    most = max(FEW_SEEN_ROWS, engine.rows) if has_features else engine.most_rows
    route_of = _router(base)
    admitted = _admitted(
        views, [route_of(mode) for mode in base.modes], engine, most, context.note, has_features=has_features
    )
    modes = [mode for mode in base.modes if route_of(mode) in admitted]
    setting.modes = modes = [mode for mode in modes if not (derives and _tests_container(mode, base))]
    handles = _handles(setting, base) if derives else []
    parents = (route for mode in modes for route in _routes_to_parents(route_of(mode), mode, base, engine))
    sources = seen_sources(views, [*admitted, *(parents if derives else ())], base, context.runner)
    sources = sources if timeline else {**engine.sources, **sources}
    people = context.runner.run(seeing.people(examples, setting.key)) if timeline else engine.people
    seen = engine_of(setting, sources, context, people)
    setting.modes = [_at_the_moment(mode, setting, perspective) for mode in modes]
    setting.modes += _derived_modes(setting, seen, context, perspective, handles)
    return ExampleView(perspective, setting, seen)


def engine_of(setting: Setting, sources: Mapping[str, Source], context: Context, people: Relation) -> CoverageEngine:
    """Make an engine on work tables whose individuals are given, since two examples may have one key."""
    rows = max([people.rows, *setting.sizes.values()])
    engine = CoverageEngine(context.runner, setting.relations, sources, setting.key, rows, context.limit)
    engine.people, engine.rows = people, max(engine.profile.sizes.values())
    for name, full in engine.profile.full.items():
        setting.relations[name].full = full
    return engine


def _handles(setting: Setting, base: Setting | None = None) -> list[Handle]:
    """List the stored rows that the modes reach or refer to, starting with the individual's."""
    base = base or setting
    found: list[Handle] = [(base.key.relation, tuple(zip(base.key.columns, base.key_types, strict=True)))]
    for mode in setting.modes:
        relation, types = base.relations[mode.relation], {c: kind for c, (_, kind) in mode.variables.items()}
        inputs = tuple((column, kind) for column, (sign, kind) in mode.variables.items() if "+" in sign)
        has_key = relation.primary_key and types.keys() >= set(relation.primary_key)
        found.append((relation.name, tuple((c, types[c]) for c in relation.primary_key) if has_key else inputs))
        for key in relation.foreign_keys:
            if all(mode.variables.get(column, ("+",))[0] == "-" for column in key.columns):
                found.append((key.table, tuple(zip(key.references, map(types.__getitem__, key.columns), strict=True))))
    return [(name, columns) for name, columns in dict.fromkeys(found) if columns and name in base.stored]


def _derived_columns(
    setting: Setting,
    engine: CoverageEngine,
    context: Context,
    examples: Relation,
    timeline: Timeline | None,
    barred: Barred,
    *,
    derives: bool,
) -> dict[str, dict[str, DerivedColumn]]:
    """Choose and name the derived columns, from the rows that the last example could see."""
    plain = Perspective(timeline)
    relations = {name: plain.schema(setting.relations[name]) for name in setting.stored}
    latest = Views(plain, plain.key(setting.key), relations, engine.sources, seeing.last_moment(examples))
    derived: dict[str, dict[str, DerivedColumn]] = {}
    for name in dict.fromkeys(name for name, _ in _handles(setting) if name in engine.sources):
        relation, found = setting.relations[name], list[DerivedColumn]()
        arrays = {column for own, column in setting.arrays if own == name and not barred.covers(name, [column])}
        columns = [c for c in engine.sources[name].columns if c in arrays or c not in relation.ignored]
        if timeline:
            found += (DerivedColumn("since", (c,)) for c in columns if domain(relation.types[c]) == MOMENT)
        if derives:
            hidden = set(timeline.later(name)) - {timeline.time_column(name)} if timeline else ()
            nullable = [c for c in columns if c in hidden or (name, c) in engine.profile.nulls]
            found += everyday_values(context.runner, relation, latest.whole(name), columns, nullable)
        names: dict[str, DerivedColumn] = {}
        for one in found:
            names[unused(sql_name(one.words), {*relation.columns_by_folded_name, *names})] = one
        derived |= {name: names} if names else {}
    return derived


def _seen_setting(base: Setting, perspective: Perspective) -> Setting:
    setting = copy(base)
    setting.key, setting.relations = perspective.key(base.key), dict(base.relations)
    setting.relations |= {name: perspective.schema(base.relations[name]) for name in base.stored}
    if perspective.timeline:
        setting.key_types, setting.example_at = [*base.key_types, _MOMENT_TYPE], len(base.key.columns)
        rules = (rule_text(rule, base.relations) for stratum in base.strata for rule in stratum.rules)
        # A date that every row has by now was missing while it was hidden.
        stored = (one for one in setting.relations.values() if one.name in base.stored)
        setting.relations = {one.name: replace(one, ignored=set(), full=set()) for one in stored}
        setting.strata = read_background(Program("\n".join(rules)), setting.relations)
    return setting


def _router(setting: Setting) -> Callable[[Mode], Route]:
    """Make the function that gives a route to all the rows that a mode's atoms can have."""
    routes, key = ModeRoutes(setting.modes, setting.key_types), setting.key
    brought = {kind for mode in setting.modes for sign, kind in mode.variables.values() if "-" in sign}
    own = {("+", kind): c for kind, c in zip(setting.key_types, key.columns, strict=True) if kind not in brought}
    own = own if len(set(setting.key_types)) == len(key.columns) else {}

    def route_of(mode: Mode) -> Route:
        if routes.is_tree:
            return routes_of(routes.atoms(mode), key, setting.relations)[-1]
        links = sorted((column, own[use]) for column, use in mode.variables.items() if use in own)
        types, key_types = setting.relations[mode.relation].types, setting.relations[key.relation].types
        return (Hop(mode.relation, tuple((c, k) for c, k in links if domain(types[c]) == domain(key_types[k]))),)

    return route_of


def _routes_to_parents(route: Route, mode: Mode, setting: Setting, engine: CoverageEngine) -> Iterator[Route]:
    """List the routes to the rows that a mode refers to, which may have derived columns and no mode of their own."""
    for key in setting.relations[mode.relation].foreign_keys:
        if key.table in engine.sources and all(mode.variables.get(c, ("+",))[0] == "-" for c in key.columns):
            yield (*route, Hop(key.table, tuple(sorted(zip(key.references, key.columns, strict=True)))))


def _admitted(
    views: Views,
    routes: Sequence[Route],
    engine: CoverageEngine,
    most: int,
    note: Callable[[str], None],
    *,
    has_features: bool,
) -> dict[Route, None]:
    """Keep the routes along which the moments together see at most so many rows of each relation."""
    if not views.perspective.timeline:
        return dict.fromkeys(routes)
    admitted: dict[Route, None] = {(): None, own_route(views.key): None}
    too_many: set[str] = set()
    for length in range(1, max(map(len, routes), default=0) + 1):
        level = (route[:length] for route in routes if len(route) >= length and route[: length - 1] in admitted)
        new = [route for route in dict.fromkeys(level) if route not in admitted]
        new = [route for route in new if not (has_features and _leads_to_strangers(route, views))]
        sizes = engine.profile.answers("seen_rows", [views.size(route, most) for route in new])
        admitted |= {route: None for route, size in zip(new, sizes, strict=True) if size <= most}
        too_many |= {route[-1].relation for route in new if route not in admitted}
    if too_many and has_features:
        note(
            f"On some paths the examples together see over {most:,} rows of {listed(sorted(too_many))}, so there only "
            "aggregates were tried. To test single rows, write modes."
        )
    elif too_many:
        note(
            f"Warning: the examples together see over {most:,} rows of {listed(sorted(too_many))}, so the modes that "
            "lead there were left out. To try them, raise --limit."
        )
    return dict.fromkeys(route for route in routes if route in admitted)


def _leads_to_strangers(route: Route, views: Views) -> bool:
    """Tell whether a route goes to many rows, on to one that each refers to, and from there to many again.

    What it finds there is mostly a sign of the time, as are the other entries in a driver's races.
    """
    keys = (views.relations[hop.relation].primary_key for hop in route)
    are_many = (not (key and dict(hop.links).keys() >= set(key)) for hop, key in zip(route, keys, strict=True))
    return sum(is_many for is_many, _ in groupby(are_many)) > 1


def _tests_container(mode: Mode, setting: Setting) -> bool:
    """Tell whether a mode would take whole documents as its constants."""
    return bool(mode.most_constants) and not setting.relations[mode.relation].containers.keys().isdisjoint(
        mode.operators
    )


def _at_the_moment(mode: Mode, setting: Setting, perspective: Perspective) -> Mode:
    """Give a mode the moment, and turn its open thresholds on dates into thresholds on the days since."""
    types = setting.relations[mode.relation].types
    if not perspective.timeline or EXAMPLE not in types:
        return mode
    derived = perspective.derived.get(mode.relation, {})
    since = {one.columns[0]: name for name, one in derived.items() if one.function == "since"}
    operators: dict[str, str] = {}
    for column, operator in mode.operators.items():
        is_distance = column in since and operator in _FROM_THE_MOMENT and column not in mode.given
        operators |= {since[column]: _FROM_THE_MOMENT[operator]} if is_distance else {column: operator}
    variables = {**mode.variables, EXAMPLE: ("+", _MOMENT_TYPE)}
    columns = tuple(column for column in types if column in variables or column in operators)
    return replace(mode, columns=columns, variables=variables, operators=operators)


def _derived_modes(
    setting: Setting, engine: CoverageEngine, context: Context, perspective: Perspective, handles: Sequence[Handle]
) -> Iterator[Mode]:
    """Write the modes that test each derived column, wherever a mode reaches its row."""
    tested = {(mode.relation, column) for mode in setting.modes for column in mode.operators}
    own: Mapping[tuple[str, str], DerivedColumn] = {
        (name, column): one
        for name in dict.fromkeys(name for name, _ in handles if name in engine.sources)
        for column, one in perspective.derived.get(name, {}).items()
        if (name, column) not in tested
    }
    private = private_columns(
        setting, context, engine, [c for c, one in own.items() if one.function in ("text", "number")]
    )
    counts = engine.profile.different_values(column for column in own if column not in private)
    for name, handle in handles:
        relation, inputs = setting.relations[name], {column: f"+{kind}" for column, kind in handle}
        for column in (column for table, column in counts if table == name):
            one, values, rows = own[name, column], counts[name, column], engine.profile.sizes[name]
            tests = learned_tests(relation, column, values, rows)
            if one.is_truth:
                tests = ["#[true, false]"] if tests else []
            elif domain(one.type) == TEXT and values == rows > FEW_VALUES:
                tests = []
            for test in tests:
                mode = setting.read_mode(mode_text(relation, inputs | {column: test}), setting.bias)
                yield replace(mode, most_constants=FEW_VALUES if test == "#" and domain(one.type) == TEXT else 0)
