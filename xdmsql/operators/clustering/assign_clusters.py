"""ASSIGN-CLUSTERS puts new units into the clusters of an earlier run."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from xdmsql.compile.clustering import members
from xdmsql.compile.contents import Content, contents
from xdmsql.compile.units.typed_parameters import Parameter
from xdmsql.errors import InputError, counted, located
from xdmsql.language.grammar import SOURCE, Element, output
from xdmsql.language.statement import Clause
from xdmsql.operators.clustering.collection import Collection, as_rows, row_collection, tree_collection
from xdmsql.operators.clustering.comparison_limits import check_node_pairs
from xdmsql.operators.clustering.grammar import UNITS, clause_or_default, given_unit, measure_in
from xdmsql.operators.clustering.kinds import ASSIGNMENTS, require_clusters, with_unit_type
from xdmsql.operators.clustering.mine_clusters import MINE_CLUSTERS, reasons_for
from xdmsql.operators.clustering.row_upload import loaded
from xdmsql.operators.clustering.similarity_measure import GOWER, Measure, Profile
from xdmsql.operators.models import Data
from xdmsql.operators.protocol import Context, Operator
from xdmsql.operators.units.grammar import UNIT_NAME, merged_unit
from xdmsql.operators.units.known_parameters import read_known
from xdmsql.operators.units.unit_names import named_units
from xdmsql.schema.layout import Layout


def assign_clusters(statement: Clause, context: Context) -> dict[str, Layout]:
    from xdmsql.operators.clustering.exemplars import Exemplar, Exemplars
    from xdmsql.operators.clustering.measure_comparers import comparer

    named, runner = statement.one("CLUSTERS"), context.runner
    item = context.whole_item(named)
    with located(named.place):
        require_clusters(item.name, item.layout)
    mined = context.derivation(named, _is_inherited)
    if not mined or not (own := given_unit(mined)):
        raise InputError(f"'{item.name}' has no derivation that names its measure. Mine it again.", named.place)
    tables, given = contents(item.layout), given_unit(statement)
    if measure_in(clause_or_default(mined, "SIMILARITY")).name == GOWER:
        own, given = given_unit(as_rows(mined)) or own, given_unit(as_rows(statement))
    unit = merged_unit(given, own, item.name) if given else own
    data = replace(mined, children=(statement.one("SOURCE"), unit, *mined.all("SIMILARITY")), place=statement.place)
    data = named_units(data, context, writing=statement)
    collection = _read(data, tables["scales"], context)

    rows = runner.fetch(members.stored_exemplars(tables["exemplars"].query()))
    profiles = [Profile(*(cell or () for cell in row[4:])) for row in rows]
    check_node_pairs(collection.measure, collection.nodes * sum(len(p.names) for p in profiles), "", only_bounds=True)
    radius = clause_or_default(mined, "METHOD").get("radius")
    reach, is_foreign = None if radius is None else float(radius), _foreign_to(profiles, collection.measure)
    exemplars = Exemplars([Exemplar(*row[:4]) for row in rows], reach, is_foreign)
    found = exemplars.places(runner, collection.points, comparer(collection.measure, profiles))
    places = loaded(runner, "places", members.PLACE_COLUMNS, found)
    placed = runner.run(members.placed_units(collection.units, collection.owners, places, alone_is_odd=False))
    tallies = runner.fetch(members.tallies(placed))
    strays, outliers = sum(row[2] for row in tallies if row[0] is None), sum(row[3] for row in tallies)
    context.note(
        f"Assigned {counted(placed.rows, 'unit')}, with {counted(outliers, 'outlier')}"
        + (f", of which {strays:,} fit no cluster." if strays else ".")
    )
    kind = with_unit_type(ASSIGNMENTS, collection.unit_type)
    return {statement.one("OUTPUT")["Name"]: kind.layout(runner.store(members.members(placed)))}


def _foreign_to(exemplars: Sequence[Profile], measure: Measure) -> Callable[[Profile], bool]:
    """Edit distances and bit vectors give some similarity even to trees that have no label or path in common."""
    if measure.name == GOWER:
        return lambda _: False
    names = {name for one in exemplars for name in one.names}
    words = {word for one in exemplars for word in one.words}
    return lambda one: bool(one.names) and names.isdisjoint(one.names) and words.isdisjoint(one.words)


def _is_inherited(clause: Clause) -> bool:
    return clause.name not in ("SOURCE", "OUTPUT") and not (clause.name == "CLASS-PARAM" and "item" in clause.values)


def _read(data: Clause, scales: Content, context: Context) -> Collection:
    """Read the new units as the measure saw those that were clustered."""
    measure = measure_in(clause_or_default(data, "SIMILARITY"))
    known = context.runner.fetch(members.stored_scales(scales.query(), has_knees="knee" in scales.columns))
    if measure.name != GOWER:
        return tree_collection(data, context, replace(measure, length=int(known[0][2]) if known else 1), scales.query())
    parameters = [Parameter(name, kind, number=number) for number, (name, kind, *_) in enumerate(known)]
    spans = {one.name: span or 0 for one, (*_, span, _) in zip(parameters, known, strict=True) if one.ordered}
    knees = {name: knee for name, *_, knee in known if knee}
    with read_known(parameters, Data(data, labelled=False), context) as (rows, _):
        return replace(row_collection(rows, data, context), measure=replace(measure, spans=spans, knees=knees))


ASSIGN_CLUSTERS = Operator(
    Element(
        "ASSIGN-CLUSTERS",
        "Puts each unit into the cluster of the most similar unit that was clustered.",
        children=(
            SOURCE,
            replace(SOURCE, name="CLUSTERS", purpose="The clusters. Their derivation gives the measure and the unit."),
            *UNITS,
            UNIT_NAME,
            output("CLUSTER-ASSIGNMENTS"),
        ),
    ),
    assign_clusters,
    f"""
    <XDM-TRANSITION>
      <XDM-STATEMENT>{MINE_CLUSTERS.example}</XDM-STATEMENT>
      <XDM-STATEMENT>
        <ASSIGN-CLUSTERS>
          <SOURCE item="purchases"/>
          <CLUSTERS item="kinds"/>
          <OUTPUT Name="assigned"/>
        </ASSIGN-CLUSTERS>
      </XDM-STATEMENT>
    </XDM-TRANSITION>
    """,
    lambda statement, context, row: reasons_for(row["cluster"], context.whole_item(statement.one("CLUSTERS")).layout),
)
