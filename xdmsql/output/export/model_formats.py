"""A model or a set of patterns in a format of its own: words, SQL, PMML or Prolog."""

from collections.abc import Generator

from xdmsql.operators.models import stored_model
from xdmsql.output.presentations import presentation_of
from xdmsql.postgres.runner import Runner
from xdmsql.results.reading import apparent_kind
from xdmsql.schema.state import ItemVersion


def written(runner: Runner, item: ItemVersion, format: str) -> Generator[str, None, None]:
    """Write one item alone, in pieces."""
    if format == "pmml" and (kind := apparent_kind(item.layout)) and (pmml := presentation_of(kind.name).pmml):
        yield from pmml(runner, item)
        return
    _, model = stored_model(runner, item.name, item.layout)
    yield (model.text() if format == "text" else model.written(format)).rstrip("\n") + "\n"
