"""MINE-CLUSTERS groups units, and says what sets each group apart."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from xdmsql.compile.clustering import members, row_profiles
from xdmsql.compile.contents import contents
from xdmsql.errors import InputError, counted
from xdmsql.language.grammar import Element, output
from xdmsql.language.statement import Clause, written
from xdmsql.operators.clustering import kinds
from xdmsql.operators.clustering.cluster_scores import scores
from xdmsql.operators.clustering.collection import (
    Collection,
    names_parameters,
    read_collection,
    with_robust_scales,
    without_unrelated,
)
from xdmsql.operators.clustering.grammar import DATA, METHOD, SIMILARITY, clause_or_default
from xdmsql.operators.clustering.similarity_measure import AUTO, GOWER
from xdmsql.operators.protocol import Context, Operator, Reasons
from xdmsql.schema.layout import Layout

_WEAK_SILHOUETTE = 0.25  # Kaufman and Rousseeuw's "no substantial structure"


def mine_clusters(statement: Clause, context: Context) -> dict[str, Layout]:
    # These import NumPy, which reading the grammar does not need.
    from xdmsql.operators.clustering.clustering_methods import check_method, sample_size
    from xdmsql.operators.clustering.sample_clustering import fitted
    from xdmsql.operators.clustering.segment_profiles import profiled

    method, runner = clause_or_default(statement, "METHOD"), context.runner
    check_method(method)
    collection = read_collection(statement, context)
    asked, are_rows, parameters = method.values, collection.measure.name == GOWER, collection.parameters
    if are_rows:
        collection = with_robust_scales(collection, context)
        if method.get("Name", AUTO) == AUTO and "cut" not in asked:
            method = replace(method, values={**asked, "Name": "SEGMENTS"})
        if method.get("Name") == "SEGMENTS" and not names_parameters(statement):
            collection = without_unrelated(collection, context)
        measure = collection.measure
        chosen_scales = row_profiles.chosen_scales(collection.parameters, measure.spans, measure.knees)
        collection = replace(collection, scales=chosen_scales)
    size = sample_size(method, collection)
    found = fitted(collection, method, size, runner)
    units, points = collection.units, collection.points
    placed = runner.run(members.placed_units(units, collection.owners, found.places, alone_is_odd=units.rows > 1))
    tallied = runner.run(members.tallied(placed))
    counts, trait_names = collection.traits(placed)
    paths = runner.store(members.distinguishing(tallied, counts, trait_names, units.rows))
    tallies = runner.fetch(members.tallies(tallied))
    figures = scores(tallies)
    segments, profile = profiled(runner, collection, parameters, placed, tallies) if are_rows else ([], [])
    name = "AVERAGE-LINK" if method.get("Name", AUTO) == AUTO else method["Name"]
    settings = {**method.values, "Name": name, **found.chosen}
    if size < points.rows:
        settings.setdefault("sample", size)
    if settings != asked:
        context.complete_statement(written("METHOD", settings))
    _report(collection, settings | {"sample": size}, figures, context)
    scales = collection.scales
    of_units = runner.store(members.members(placed, found.exemplars if found.is_soft else None))
    of_clusters = runner.store(members.summary(tallied, found.exemplars, units, paths))
    layout = kinds.CLUSTERS.layout(
        kinds.with_unit_type(kinds.MEMBERS, collection.unit_type).layout(of_units),
        kinds.with_unit_type(kinds.SUMMARY, collection.unit_type).layout(of_clusters),
        kinds.PATHS.layout(paths),
        kinds.with_unit_type(kinds.DENDROGRAM, collection.unit_type).filled(runner, found.dendrogram),
        kinds.SCORES.filled(runner, figures.items()),
        kinds.EXEMPLARS.layout(runner.store(members.exemplars(points, found.exemplars))),
        kinds.SCALES.layout(runner.store(members.numbered_scales(scales, has_knees=are_rows)))
        if scales
        else kinds.SCALES.filled(runner, ()),
        kinds.SEGMENTS.filled(runner, segments),
        kinds.PROFILE.filled(runner, profile),
    )
    return {statement.one("OUTPUT")["Name"]: layout}


def _report(collection: Collection, method: Mapping[str, Any], scores: Mapping[str, float], context: Context) -> None:
    units, different, clusters = collection.units.rows, collection.points.rows, int(scores["clusters"])
    sample = f" in a sample of {method['sample']:,}" if method["sample"] < different else ""
    context.note(
        f"Of {counted(units, 'unit')}, {different:,} differ by {collection.measure.name}. {method['Name']} found "
        f"{counted(clusters, 'cluster')}{sample}, with {counted(int(scores['outliers']), 'outlier')}."
    )
    names = {"silhouette": "Silhouette", "ari": "against the classes, ARI", "nmi": "NMI", "purity": "purity"}
    if clusters > 1:
        context.note(", ".join(f"{name} {scores[key]:.3f}" for key, name in names.items() if key in scores) + ".")
    if different == 1 and units > 1:
        context.note("Warning: the measure tells no two units apart. Try another, such as TREE-EDIT or CONTENT.")
    elif clusters < method.get("clusters", 0):
        context.note(f"Warning: that is fewer than the {method['clusters']:,} clusters that were asked for.")
    elif not clusters:
        context.note("Warning: no unit has enough neighbours. Raise radius, or lower min-size.")
    elif clusters > 1 and scores["silhouette"] < _WEAK_SILHOUETTE:
        context.note("Warning: with so low a silhouette, the clusters are not clearly apart.")


def reasons_for(cluster: int | None, clustering: Layout | None) -> Reasons:
    """Answer `why` for a unit with the traits that set its cluster apart."""
    if cluster is None:
        raise InputError("That unit is in no cluster: it is too far from every unit that is in one.")
    assert clustering
    paths = contents(clustering)["paths"].query()
    return Reasons(("cluster", "path", "inside", "outside"), members.paths_of(paths, cluster))


MINE_CLUSTERS = Operator(
    Element(
        "MINE-CLUSTERS",
        "Groups documents or rows, and says what sets each group apart.",
        children=(*DATA, SIMILARITY, METHOD, output("CLUSTERS")),
    ),
    mine_clusters,
    """
    <MINE-CLUSTERS>
      <SOURCE item="purchases"/>
      <CLASSIFICATION-UNIT select="ROW"><PARAM select="@product"/><PARAM select="@price"/></CLASSIFICATION-UNIT>
      <METHOD Name="AVERAGE-LINK" clusters="3"/>
      <OUTPUT Name="kinds"/>
    </MINE-CLUSTERS>
    """,
    lambda _, context, row: reasons_for(row["cluster"], context.explained),
)
