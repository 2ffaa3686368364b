"""Which items hold data about single people or records, and so leave the database only on request."""

from collections.abc import Sequence

from xdmsql.operators.association.rule_use_kinds import BOOLEAN_RULE_SET, QUERIES, RULE_COMPARISON
from xdmsql.operators.models import ModelKind
from xdmsql.operators.relational.clause_kinds import CLAUSES
from xdmsql.operators.relational.kinds import ATOMSETS, RELATIONAL_RULES
from xdmsql.operators.subtrees.kinds import SUBTREES
from xdmsql.results.association import ITEMSETS, RULE_SET
from xdmsql.results.kind import kind_named
from xdmsql.results.models import EVALUATION
from xdmsql.schema.state import ItemVersion

_RULE_KINDS = (RULE_SET, BOOLEAN_RULE_SET, RELATIONAL_RULES, RULE_COMPARISON)
_SUMMARY_KINDS = {kind.name for kind in (*_RULE_KINDS, ITEMSETS, QUERIES, ATOMSETS, CLAUSES, SUBTREES, EVALUATION)}


def holds_records(item: ItemVersion) -> bool:
    """Tell whether an item is other than patterns, a model or its scores. A plug-in's rows could be anything."""
    return item.kind not in _SUMMARY_KINDS and not isinstance(kind_named(item.kind), ModelKind)


def withheld_inputs(view: Sequence[ItemVersion], asked_for: ItemVersion) -> list[ItemVersion]:
    """List the stored items that an item's export gives as references. Attached ones are references already."""
    return [item for item in view if item.key != asked_for.key and not item.live and holds_records(item)]
