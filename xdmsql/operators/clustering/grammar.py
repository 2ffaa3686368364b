"""The clauses of similarity and clustering, and reading them."""

from dataclasses import replace

from xdmsql.errors import InputError
from xdmsql.language.grammar import SOURCE, Attribute, Element
from xdmsql.language.statement import Clause
from xdmsql.language.values import TEXT
from xdmsql.operators.clustering.options import ComparisonOptions, MineClusters
from xdmsql.operators.clustering.similarity_measure import AUTO, CONTENT, GOWER, Measure
from xdmsql.operators.units.grammar import CLASSIFICATION_UNIT, TREE_UNIT, UNIT_NAME

UNITS = (replace(TREE_UNIT, optional=True), replace(CLASSIFICATION_UNIT, optional=True))
DATA = (SOURCE, *UNITS, UNIT_NAME)
SIMILARITY = Element(
    "SIMILARITY",
    "The measure. summary collapses repeats and nesting, content mixes in that share of the words, collection is for "
    "LEVEL-EDGE, and dtd tells AUTO that the documents follow one DTD. AUTO writes its reason here.",
    (*ComparisonOptions.grammar_attributes("SIMILARITY"), Attribute("reason", TEXT)),
    optional=True,
)
METHOD = Element(
    "METHOD",
    "How to cluster, and on what sample of the different units. cut is the similarity at which to cut a dendrogram. "
    "radius and min-size are for DBSCAN, cells for GRID, and fuzziness and the least membership, threshold, for FUZZY.",
    MineClusters.grammar_attributes("METHOD"),
    optional=True,
)


def clause_or_default(statement: Clause, name: str) -> Clause:
    return statement.find(name) or Clause(name, {}, (), statement.place)


def given_unit(statement: Clause) -> Clause | None:
    units = [clause for unit in UNITS for clause in statement.all(unit.name)]
    if len(units) > 1:
        raise InputError("Give TREE-UNIT for documents or CLASSIFICATION-UNIT for rows, and not both.", units[1].place)
    return units[0] if units else None


def measure_in(similarity: Clause) -> Measure:
    name = similarity.get("Measure", AUTO)
    unfit = {
        "summary": name in (CONTENT, GOWER),
        "content": name in (CONTENT, GOWER),
        "collection": name != "LEVEL-EDGE",
        "dtd": name != AUTO,
    }
    for attribute, is_unfit in unfit.items():
        if is_unfit and similarity.get(attribute, "NO") != "NO":
            raise InputError(f"{attribute} has no effect on the measure {name}. Remove it.", similarity.place)
    return Measure(
        name,
        summary=similarity.get("summary") == "YES",
        heterogeneous=similarity.get("collection") == "HETEROGENEOUS",
        content=float(similarity.get("content", 0)),
    )
