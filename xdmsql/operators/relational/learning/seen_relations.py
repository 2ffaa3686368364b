"""Making the relations of a perspective, for a search or for scoring."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from xdmsql.compile import storing
from xdmsql.compile.relational.background import Stratum
from xdmsql.compile.relational.features.definitions import Feature
from xdmsql.compile.relational.learning import feature_relation, perspective
from xdmsql.compile.relational.learning.aggregates import Question, literals_of
from xdmsql.compile.relational.learning.demand_routes import Route, own_route, routes_of
from xdmsql.compile.relational.learning.feature_relation import FEATURES
from xdmsql.compile.relational.learning.perspective import Views
from xdmsql.compile.relational.relations import Key, Relations, Source
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.operators.relational.features.feature_tables import FeatureTables
from xdmsql.operators.relational.models.signature import Signature
from xdmsql.operators.relational.setting import Setting
from xdmsql.postgres.runner import Runner
from xdmsql.schema.layout import EXAMPLE
from xdmsql.steps import HASH_JOINS, Relation, Step


def as_asked(
    signature: Signature,
    questions: Sequence[Question],
    units: Relation,
    setting: Setting,
    engine: CoverageEngine,
    runner: Runner,
) -> tuple[Relations, dict[str, Source]]:
    """Make the relations of a model's perspective on some data, as far as its questions about the units need them."""
    relations = dict(signature.relations)
    for name in signature.stored.keys() & setting.stored:  # a date may be a timestamp here
        found = setting.relations[name].types
        relations[name] = replace(
            relations[name], types={c: found.get(c, kind) for c, kind in relations[name].types.items()}
        )
    perspective = replace(signature.perspective, timeline=setting.timeline if signature.perspective.timeline else None)
    views = Views(perspective, signature.key, relations, engine.sources, units)
    if not perspective.timeline:
        return relations, {
            name: views.whole(name) if name in signature.stored else one for name, one in engine.sources.items()
        }
    views = with_background(views, signature.strata, setting, engine.rows)
    routes = (route for one in questions for route in routes_of(literals_of(one), signature.key, relations))
    sources = seen_sources(views, (route for route in routes if route[-1].relation != FEATURES), setting, runner)
    if features := perspective.features:
        tables = FeatureTables(setting, engine, runner, units)
        sources[FEATURES] = feature_source(features, signature.key, tables, runner)
    return relations, sources


def feature_source(features: Mapping[str, Feature], key: Key, tables: FeatureTables, runner: Runner) -> Source:
    """Compute some examples' features, as a work table of the relation FEATURES."""
    query, columns = feature_relation.of_examples(features, key, tables.joined(list(features.values())))
    table = runner.run(Step("features", "{query}", query=query).with_settings(**HASH_JOINS))
    runner.fetch(storing.analyze(table))
    return Source(table.code, columns)


def with_background(views: Views, strata: Sequence[Stratum], setting: Setting, rows: int) -> Views:
    """Derive the predicates that read what changes with time once more, now for each moment."""
    timed = [
        one for one in strata if views.perspective.timeline and EXAMPLE in views.relations[one.predicates[0]].types
    ]
    read = {name for stratum in timed for name in stratum.needs} & setting.stored
    work = {**views.sources, **{name: views.whole(name) for name in read}}
    setting.derive(timed, views.relations, work, rows)
    derived = {name: work[name] for stratum in timed for name in stratum.predicates}
    return replace(views, sources={**views.sources, **derived})


def seen_sources(views: Views, routes: Iterable[Route], setting: Setting, runner: Runner) -> dict[str, Source]:
    """Give a work table for each relation at which a route ends, with the rows that its routes reach."""
    by_relation: dict[str, list[Route]] = {}
    for route in dict.fromkeys([own_route(views.key), *routes]):
        by_relation.setdefault(route[-1].relation, []).append(route)
    sources = {
        name: views.along(name, own) if name in setting.stored else views.sources[name]
        for name, own in by_relation.items()
    }
    changed = [name for name, source in sources.items() if source is not views.sources[name]]
    tables = runner.run_all([perspective.copied(sources[name]) for name in changed])
    if tables:
        runner.fetch(storing.analyze(Relation(", ".join(table.code for table in tables))))
    return sources | {name: Source(t.code, sources[name].columns) for name, t in zip(changed, tables, strict=True)}
