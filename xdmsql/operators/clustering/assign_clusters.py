"""ASSIGN-CLUSTERS puts new units into the clusters of an earlier run."""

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
from xdmsql.operators.clustering.row_upload import loaded_arrays
from xdmsql.operators.clustering.similarity_measure import GOWER, Profile
from xdmsql.operators.models import Data
from xdmsql.operators.protocol import Context, Operator
from xdmsql.operators.units.grammar import UNIT_NAME, merged_unit
from xdmsql.operators.units.known_parameters import read_known
from xdmsql.operators.units.unit_names import check_given_name, named_units
from xdmsql.schema.layout import Layout
from xdmsql.steps import subquery


def assign_clusters(statement: Clause, context: Context) -> dict[str, Layout]:
    from xdmsql.operators.clustering.exemplars import Exemplar, Exemplars
    from xdmsql.operators.clustering.point_batches import batches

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
    data = named_units(data, context, writing=statement, checking=False)
    collection = _read(data, tables["scales"], context)

    rows = runner.fetch(members.stored_exemplars(tables["exemplars"].query()))
    profiles = [Profile(*(cell or () for cell in row[4:])) for row in rows]
    check_node_pairs(collection.measure, collection.nodes * sum(len(p.names) for p in profiles), "", only_bounds=True)
    radius = clause_or_default(mined, "METHOD").get("radius")
    exemplars = Exemplars([Exemplar(*row[:4]) for row in rows], None if radius is None else float(radius))
    found = exemplars.places(batches(runner, collection, profiles, are_new=True))
    places = loaded_arrays(runner, "places", members.PLACE_COLUMNS, found)
    ((strays, outliers),) = runner.fetch(members.odd_counts(places))
    context.note(
        f"Assigned {counted(collection.units.rows, 'unit')}, with {counted(outliers, 'outlier')}"
        + (f", of which {strays:,} fit no cluster." if strays else ".")
    )
    owners = None if collection.points.rows == collection.units.rows else collection.owners
    placed = subquery(members.placed_units(collection.units, owners, places).query())
    shares = subquery(tables["exemplars"].query()) if exemplars.are_soft else None
    kind = with_unit_type(ASSIGNMENTS, collection.unit_type)
    return {statement.one("OUTPUT")["Name"]: kind.layout(runner.store(members.members(placed, shares)))}


def _is_inherited(clause: Clause) -> bool:
    return clause.name not in ("SOURCE", "OUTPUT") and not (clause.name == "CLASS-PARAM" and "item" in clause.values)


def _read(data: Clause, scales: Content, context: Context) -> Collection:
    """Read the new units as the measure saw those that were clustered."""
    measure = measure_in(clause_or_default(data, "SIMILARITY"))
    known = context.runner.fetch(members.stored_scales(scales.query(), has_knees="knee" in scales.columns))
    if measure.name != GOWER:
        return tree_collection(data, context, replace(measure, length=int(known[0][2]) if known else 1), scales.query())
    check_given_name(data, context)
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
