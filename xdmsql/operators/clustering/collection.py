"""A statement's units, as the points that its measure can tell apart."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from xdmsql.compile.clustering import members, row_profiles, unit_profiles, word_profiles
from xdmsql.compile.private_values import private_note
from xdmsql.compile.units.tree_scans import Scan
from xdmsql.compile.units.typed_parameters import DATE, STRING, Parameter, UnitRows
from xdmsql.compile.units.words import word_counts
from xdmsql.errors import InputError, counted, listed
from xdmsql.language.statement import Clause, written
from xdmsql.operators.clustering.comparison_limits import check_largest
from xdmsql.operators.clustering.grammar import clause_or_default, given_unit, measure_in
from xdmsql.operators.clustering.measure_choice import chosen_measure
from xdmsql.operators.clustering.similarity_measure import AUTO, CONTENT, GOWER, ORDERED, Measure, span_between
from xdmsql.operators.clustering.structures import Structures, Traits
from xdmsql.operators.protocol import Context
from xdmsql.operators.units.class_items import named_like_classes
from xdmsql.operators.units.forest import read_forest
from xdmsql.operators.units.parameters import read_units
from xdmsql.operators.units.unit_names import check_given_name, named_units
from xdmsql.schema.layout import TabularLayout
from xdmsql.steps import Relation, Sql, union_all


@dataclass(frozen=True)
class Collection:
    """The units of a statement, their profiles under its measure, and the distinct profiles as points."""

    measure: Measure
    units: Relation  # `id`, `unit` and `label`
    unit_type: str
    profiles: Relation
    points: Relation
    traits: Callable[[Relation], Traits]  # of the placed units
    scales: Sql | None = None  # a query for what the measure has learned of the whole collection
    parameters: Sequence[Parameter] = ()
    nodes: int = 0  # of all points, where the measure compares whole trees
    label_names: Sequence[str] | None = None  # from 1, where the points have their `labels` as numbers

    @property
    def owners(self) -> Sql:
        return unit_profiles.owners(self.points, self.profiles, self.units.rows)


def read_collection(statement: Clause, context: Context, *, for_result: bool = True) -> Collection:
    """Read a statement's units as rows or as trees, and choose the measure if it is AUTO."""
    similarity, unit = clause_or_default(statement, "SIMILARITY"), given_unit(statement)
    measure = measure_in(similarity)
    if not unit:
        raise InputError(f"{statement.name} needs TREE-UNIT for documents, or CLASSIFICATION-UNIT for rows.")
    class_param = unit.find("CLASS-PARAM")
    if class_param and class_param.get("item"):
        statement = named_like_classes(statement, class_param, context)
    writing, explaining = (statement, None) if for_result else (None, statement)
    statement = named_units(statement, context, writing=writing, explaining=explaining, checking=False)

    def record(chosen: Measure, reason: str) -> None:
        name = f"{chosen.name} on summaries" if chosen.summary else chosen.name
        context.note(f"Chose the measure {name} ({reason}).")
        choice = {"Measure": chosen.name, "summary": "YES" if chosen.summary else None, "dtd": None, "reason": reason}
        context.complete_statement(written("SIMILARITY", {**similarity.values, **choice}))

    if measure.name == AUTO and (unit.name != "TREE-UNIT" or _is_flat(statement, unit, context)):
        measure = measure_in(replace(similarity, values={**similarity.values, "Measure": GOWER}))
        record(measure, "the units are rows")
    if measure.name == GOWER:
        if for_result:
            check_given_name(statement, context)
        with read_units(as_rows(statement), context, labelled=bool(unit.find("CLASS-PARAM"))) as read:
            return row_collection(read, statement, context)
    if unit.name != "TREE-UNIT":
        raise InputError(f"{measure.name} compares trees. Use TREE-UNIT, or for rows GOWER.", similarity.place)

    def choose(structures: Structures) -> Measure:
        chosen, reason = chosen_measure(measure, structures, context.runner, has_dtd=similarity.get("dtd") == "YES")
        record(chosen, reason)
        return chosen

    return tree_collection(statement, context, choose if measure.name == AUTO else measure, checking=for_result)


def tree_collection(
    statement: Clause,
    context: Context,
    given: Measure | Callable[[Structures], Measure],
    scales: Sql | None = None,
    *,
    checking: bool = True,
) -> Collection:
    """Read trees, under a measure or a function that chooses one. With earlier `scales`, the class is not read."""
    runner, forest = context.runner, read_forest(statement, context, labelled=scales is None)
    _require_units(forest.trees, statement, context)
    if checking:
        check_given_name(statement, context, (forest.trees, forest.unit_type))
    structures = Structures(forest, runner)
    measure = given if isinstance(given, Measure) else given(structures)
    label_names = None if measure.reads_words else structures.label_names(measure)
    once = scales is not None and label_names is not None
    profiles, points = (None, None) if measure.name == CONTENT else structures.seen_by(measure, once=once)
    learned = []
    if measure.name == "BIT-VECTOR" and not scales:
        length = int(runner.fetch(unit_profiles.vector_length(structures.paths_for(measure)[1]).kept())[0][0])
        measure, learned = replace(measure, length=length), [unit_profiles.length_scale(length)]
    if measure.reads_words:
        counts = runner.run(word_counts(forest.prose(Scan(forest.trees)), shortest=2).kept())
        if not counts.rows:
            context.note("Warning: the documents have no words, so their content is all alike.")
        if not scales:
            learned.append(
                unit_profiles.all_scales(runner.run(word_profiles.word_scales(counts, forest.trees.rows).kept()))
            )
        profiles = runner.run(word_profiles.word_profiles(forest.trees, counts, scales or learned[-1], profiles).kept())
        points = runner.run(unit_profiles.points(profiles).kept())
    assert profiles and points
    nodes = 0
    if measure.name in ORDERED:
        nodes, largest = runner.fetch(unit_profiles.sizes(points).kept())[0]
        check_largest(measure, largest)

    def traits(placed: Relation) -> Traits:
        if measure.name == CONTENT:
            return runner.run(members.trait_counts(placed, profiles, word_profiles.word_traits(profiles))), None
        return structures.traits(measure, placed)

    scales = union_all(learned) if learned else None
    return Collection(measure, forest.trees, forest.unit_type, profiles, points, traits, scales, (), nodes, label_names)


def row_collection(read: UnitRows, statement: Clause, context: Context) -> Collection:
    """Prepare rows for Gower's distance."""
    runner, parameters = context.runner, read.parameters
    units = runner.run(row_profiles.finite_rows(read))
    _require_units(units, statement, context)
    if not names_parameters(statement):
        units = _without_private(units, parameters, context)
    numbers = [one for one in parameters if one.ordered]
    ((ends, infinite),) = runner.fetch(row_profiles.parameter_scales(units, numbers))
    spans = {one.name: span_between(*own) for one, own in zip(numbers, ends, strict=True)}
    if infinite:
        context.note(f"An infinite number counts as missing, in {counted(infinite, 'unit')}.")
    return _compared_by(parameters, Measure(GOWER, spans=spans), units, read.unit_type, context)


def _compared_by(
    parameters: Sequence[Parameter], measure: Measure, units: Relation, unit_type: str, context: Context
) -> Collection:
    profiles = context.runner.run(row_profiles.row_profiles(units, parameters))
    points = context.runner.run(unit_profiles.points(profiles))

    def traits(placed: Relation) -> Traits:
        having = row_profiles.row_traits(units, parameters)
        return context.runner.run(members.trait_counts(placed, profiles, having)), None

    return Collection(measure, units, unit_type, profiles, points, traits, parameters=parameters)


def with_robust_scales(collection: Collection, context: Context) -> Collection:
    """Scale the numbers of rows for clustering: skewed ones by their logarithm, and all without their extremes."""
    from xdmsql.operators.clustering.number_scales import number_scale

    numbers = [one for one in collection.parameters if collection.measure.spans.get(one.name)]
    answers = context.runner.fetch_all([row_profiles.percentiles(collection.units, one) for one in numbers])
    spans, knees = dict(collection.measure.spans), {}
    for one, ((percentiles,),) in zip(numbers, answers, strict=True):
        spans[one.name], knee = number_scale(percentiles, may_bend=one.type != DATE)
        if knee:
            knees[one.name] = knee
    if knees:
        context.note(f"Compared by ratio and not by difference, since they are skewed: {listed(knees)}.")
    return replace(collection, measure=replace(collection.measure, spans=spans, knees=knees))


def without_unrelated(collection: Collection, context: Context) -> Collection:
    """Compare rows without the parameters that would only split their segments at random."""
    from xdmsql.operators.clustering import parameter_choice as choice

    units, parameters, measure = collection.units, collection.parameters, collection.measure
    if units.rows < choice.FEWEST_ROWS or not 1 < len(parameters) <= choice.MOST_PARAMETERS:
        return collection
    rows = context.runner.fetch(row_profiles.sampled_rows(units, parameters, choice.SAMPLED_ROWS))
    kept = choice.telling_parameters(parameters, rows, measure.knees)
    if not (unrelated := [one.name for one in parameters if one not in kept]):
        return collection
    context.note(
        f"Not compared, as unrelated to the other parameters: {listed(unrelated)}. To choose yourself, give --param."
    )
    return _compared_by(kept, measure, units, collection.unit_type, context)


def _without_private(units: Relation, parameters: Sequence[Parameter], context: Context) -> Relation:
    """Let the few secrets and contact details in a field of mostly harmless values count as missing."""
    runner, texts = context.runner, [one for one in parameters if one.type == STRING]
    if not texts or not (private := runner.run(row_profiles.private_categories(units, texts))).rows:
        return units
    counts = dict[str, int](runner.fetch(row_profiles.private_counts(private)))
    context.note(private_note(f"{counted(count, 'value')} of {name}" for name, count in counts.items()))
    return runner.run(row_profiles.public_rows(units, parameters, private, counts))


def names_parameters(statement: Clause) -> bool:
    return any(clause.name == "PARAM" for clause in statement.walk())


def as_rows(statement: Clause) -> Clause:
    """Turn a statement's TREE-UNIT into a CLASSIFICATION-UNIT, since it can select rows as well."""
    children = (replace(c, name="CLASSIFICATION-UNIT") if c.name == "TREE-UNIT" else c for c in statement.children)
    return replace(statement, children=tuple(children))


def _is_flat(statement: Clause, unit: Clause, context: Context) -> bool:
    layouts = [item.layout for item in context.items(statement.one("SOURCE"))]
    is_table = (isinstance(one, TabularLayout) and one.is_plain and not one.has_documents for one in layouts)
    return unit.get("values") != "YES" and all(is_table)


def _require_units(units: Relation, statement: Clause, context: Context) -> None:
    if not units.rows:
        names = listed(f"'{item.name}'" for item in context.items(statement.one("SOURCE")))
        raise InputError(f"The selection of units from {names} is empty. Check it, or --unit and --where.")
