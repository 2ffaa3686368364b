"""One item in a format other than XDM."""

from collections.abc import Generator

from xdmsql.errors import InputError
from xdmsql.operators.association.rule_use_kinds import BOOLEAN_RULE_SET
from xdmsql.operators.models import stored_model
from xdmsql.output.export.pmml_rules import association_pmml
from xdmsql.postgres.runner import Runner
from xdmsql.results.association import ITEMSETS, RULE_SET
from xdmsql.results.reading import apparent_kind
from xdmsql.schema.state import ItemVersion

ROW_FORMATS = ("csv", "json")
FORMATS = (*ROW_FORMATS, "text", "sql", "pmml", "prolog")


def written(runner: Runner, item: ItemVersion, format: str) -> Generator[str, None, None]:
    kind = getattr(apparent_kind(item.layout), "name", item.kind)
    if format == "pmml" and kind == BOOLEAN_RULE_SET.name:
        raise InputError(f"PMML's association rules have no OR or NOT, so '{item.name}' can be exported only as XML.")
    if format == "pmml" and kind in (ITEMSETS.name, RULE_SET.name):
        yield from association_pmml(runner, item)
        return
    _, model = stored_model(runner, item.name, item.layout)
    yield (model.text() if format == "text" else model.written(format)).rstrip("\n") + "\n"
