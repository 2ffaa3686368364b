"""Features as a query on the user's own tables, which runs without xdmsql and takes the moment as $1."""

from collections.abc import Callable, Mapping

from xdmsql.compile.relational import background
from xdmsql.compile.relational.features.definitions import Feature
from xdmsql.compile.relational.features.queries import standalone
from xdmsql.compile.relational.features.row_values import Tables
from xdmsql.compile.relational.time.timeline import Timeline
from xdmsql.operators.relational.models.signature import Signature
from xdmsql.steps import Sql


def query_writer(signature: Signature, timeline: Timeline | None) -> Callable[[Mapping[str, Feature]], Sql]:
    """Give a writer of the query for each individual's key and some features, under their names."""
    key, relations, strata = signature.key, signature.relations, signature.strata
    sources = background.public_sources(strata, relations)
    definitions = background.public_definitions(strata, [key.relation], relations, sources)
    return standalone(Tables(key, relations, sources, timeline), definitions)
