"""When itemsets and rules at stricter thresholds are a filter of earlier ones."""

from xdmsql.compile.result_filter import Range
from xdmsql.language.statement import Clause
from xdmsql.operators.association.grammar import cardinality, has_own_support, side_schemas
from xdmsql.operators.association.rule_elements import has_wildcard
from xdmsql.operators.demands import Demands, of_measures
from xdmsql.operators.measures import wants_findings


def itemset_demands(statement: Clause) -> Demands | None:
    is_maximal = statement.one("OUTPUT").get("Type") == "MAXIMAL-ITEMSETS"
    return _demands(statement, {"size": Range(*cardinality(statement.one("ITEMSET-SCHEMA")))}, is_maximal=is_maximal)


def rule_demands(statement: Clause) -> Demands | None:
    if wants_findings(statement):
        return None
    body, head = side_schemas(statement)
    sizes = {"body": Range(*cardinality(body)), "head": Range(*cardinality(head, default_most=1))}
    return _demands(statement, sizes, is_maximal=statement.one("RULE-SCHEMA").get("itemsets") == "MAXIMAL")


def _demands(statement: Clause, sizes: dict[str, Range], *, is_maximal: bool) -> Demands | None:
    """A set is closed at any support and size, but a higher support makes other sets maximal."""
    weight, partition, measures = statement.find("WEIGHT"), statement.find("PARTITION"), statement.one("MEASURES")
    has_levels = any(clause.name == "LEVEL" and has_own_support(clause) for clause in statement.walk())
    # The rows tell neither the weights exactly nor the level whose support they needed.
    if (weight and weight["Type"] in ("SIZE", "VALUE")) or has_levels:
        return None
    # Nor do they tell in which partitions a withheld item was frequent, which decides a note.
    if partition and any(map(_may_withhold, statement.walk())):
        return None
    fixed = measures.one("SUPPORT").values if is_maximal else None
    return of_measures(measures, sizes, ["CARD"], fixed=fixed, floor=partition.get("min-count", 1) if partition else 1)


def _may_withhold(clause: Clause) -> bool:
    return clause.get("private") == "NO" or (clause.name == "RULE-ELEMENT" and has_wildcard(clause["select"]))
