"""Finding how a kind is presented, and so which items leave the database only on request."""

from collections.abc import Sequence

from xdmsql import registry
from xdmsql.operators.model_charts import ANY_MODEL
from xdmsql.operators.models import ModelKind
from xdmsql.results.kind import kind_named
from xdmsql.results.presentation import Presentation
from xdmsql.schema.state import ItemVersion


def presentation_of(kind: str) -> Presentation:
    """Load what a kind has registered. Without that, a model gets any model's charts, and other rows may be records."""
    registered: Presentation | None = registry.load("charts", kind)
    return registered or (ANY_MODEL if isinstance(kind_named(kind), ModelKind) else Presentation())


def withheld_inputs(view: Sequence[ItemVersion], asked_for: ItemVersion) -> list[ItemVersion]:
    """List the stored items that an item's export gives as references. Attached ones are references already."""
    inputs = (item for item in view if item.key != asked_for.key and not item.live)
    return [item for item in inputs if presentation_of(item.kind).holds_records]
