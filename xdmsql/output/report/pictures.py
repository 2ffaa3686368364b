"""Which pictures each kind of result gets. A kind that is not here gets only its tables."""

from xdmsql.operators.models import ModelKind
from xdmsql.output.report import clusters, models, patterns
from xdmsql.output.report.counts import histogram, tally
from xdmsql.output.report.subject import Picture
from xdmsql.results.reading import apparent_kind
from xdmsql.schema.layout import Layout

_RULES = (
    patterns.rule_plot("support", "confidence", "lift", "Support, confidence and lift"),
    tally("Rules for each head", "head"),
    tally("Rules in each partition", "partition"),
)
_SIZES = tally("Patterns of each size", "size", ordered=True)
_MODEL = (models.decisions, models.importance)

_BY_KIND: dict[str, tuple[Picture, ...]] = {
    "RULE-SET": _RULES,
    "BOOLEAN-RULE-SET": _RULES,
    "RELATIONAL-RULE-SET": _RULES,
    "ITEMSETS": (patterns.most_frequent("Support", "items"), _SIZES),
    "ATOMSETS": (patterns.most_frequent("Support", "reading", "pattern"), _SIZES),
    "CLAUSES": (patterns.most_frequent("Support", "reading", "clause"),),
    "QUERIES": (patterns.most_frequent("Support", "name", "query"),),
    "SUBTREES": (patterns.subtrees, _SIZES),
    "DATA-WITH-RULES": (tally("Rows for each rule", "body", "head"),),
    "RECOMMENDATIONS": (tally("Most often recommended", "head"), histogram("Confidence", "confidence", "offers")),
    "RULE-COMPARISON": (
        tally("Rules", "status"),
        patterns.rule_plot("old_confidence", "new_confidence", "new_lift", "Before and after", same_scale=True),
    ),
    "STRUCTURAL-MODEL": (models.subtree_rules,),
    "CLASSIFIED-DATA": (models.predicted_classes, models.predicted_numbers),
    "EVALUATION": (models.scores(""), models.confusion),
    "SIMILARITIES": (clusters.similarity_map, histogram("Similarity", "similarity", "pairs")),
    "CLUSTERS": (models.scores("scores"), clusters.sizes, clusters.dendrogram),
    "CLUSTER-ASSIGNMENTS": (
        tally("Units of each cluster", "cluster", colour=clusters.cluster_colour),
        histogram("Similarity to the cluster", "similarity", "units"),
    ),
}


def pictures_for(layout: Layout) -> tuple[Picture, ...]:
    """Any model has some, also one that was written by hand or comes from a plug-in."""
    kind = apparent_kind(layout)
    if isinstance(kind, ModelKind):
        return _BY_KIND.get(kind.name, _MODEL)
    return _BY_KIND.get(layout.kind, ())
