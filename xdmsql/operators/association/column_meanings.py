"""What the columns of itemsets, rules, queries and offers mean."""

from xdmsql.operators.association import kinds
from xdmsql.operators.result_meanings import ASKED_MEASURES, ROW_ID, RULE_MEASURES, Result, View

_RULE = {
    **ROW_ID,
    **RULE_MEASURES,
    "partition": "With `--partition`, the value that was mined apart.",
    "body": "The items on the rule's left: what a group has.",
    "head": "The items on its right: what such a group tends to have too.",
    "body_labels": "With `--label`, the labels of the body's items, in the same order.",
    "head_labels": "With `--label`, the labels of the head's items, in the same order.",
}
_ITEMSET = {
    **_RULE,
    "items": "The items. Each is a bare value, or `name=value` where the items come from several fields.",
    "labels": "With `--label`, the items' labels, in the same order.",
    "size": "The number of items.",
    "count": "How many groups have all the items. With `--weight`, the sum of their weights.",
}
_FINDING = {
    **_RULE,
    "finding": "The rule in a sentence. It counts groups, even with `--weight`.",
    "expected": "The count if the rule said nothing beyond the groups' sizes and its own shorter rules.",
    "p_value": "The p-value of its weakest item, before the correction for many tests.",
    "variants": "How many similar rules this finding stands for.",
    "finding_id": "The `id` of the finding that stands for this rule.",
}
_QUERY = {
    **_RULE,
    "name": "The query's name, which by default is q1, q2 and so on.",
    "query": "The query in its standard spelling.",
    "body": "The query on the rule's left.",
    "head": "The query on the rule's right.",
    "count": "How many groups the query holds for; of a rule, both its sides.",
}
_NEIGHBOUR = {
    **_RULE,
    "body": "An item. The rows without one list all items, from the most popular.",
    "head": "One of that item's nearest items.",
    "count": "How many groups have both, among the 40 items of each that count for pairs.",
    "score": "How strongly the body suggests the head. Without a body, the head's popularity.",
}
_OFFER = {
    **_RULE,
    "unit": "The group that gets the offer.",
    "rank": "The offer's place among that group's offers, from 1.",
    "rule_id": "The `id` of the rule that makes the offer.",
    "head": "What is offered.",
    "body": "The group's items that the rule rests on.",
}
_OFFER_REASON = {
    "score": "From a recommender, in place of the rule's columns: the offer's score.",
    "reason": "From a recommender: `goes with` an item, `popular`, or `had it before`.",
}
_OFFER_SCORE = {
    **ROW_ID,
    "method": "What made the offers: the model, or the most popular items.",
    "top": "How many offers each group could get.",
    "groups": "How many groups were scored.",
    "precision": "The share of those places whose offer was bought.",
    "margin": "Half the width of the precision's 95% interval.",
    "recall": "The mean share of a group's held-out items that were offered.",
    "hit_rate": "The share of groups that bought any offer.",
    "served": "The share of groups that got any offer.",
}
_CHANGE = {
    **_RULE,
    **{f"{side}_{name}": f"Its {name} on the {side} side." for side in ("old", "new") for name in RULE_MEASURES},
    **{f"{side}_id": f"Its `id` on the {side} side, where that is a stored rule set." for side in ("old", "new")},
    "status": "`new`, `gone` or `kept`.",
    "change": "Whether its support or confidence rose or fell, or `within chance`.",
    "p_change": "The lower of those two p-values, corrected for the number of rules compared.",
}
_HOLDER = {
    **_RULE,
    "feature": "A value of `--feature` for which the rule holds.",
    "id": "The rule's `id`, as `rule_id`.",
}
_FINDINGS, _VARIANTS = kinds.RULE_FINDINGS.parts

RESULTS = (
    Result(
        "Findings in baskets",
        ["RULE-FINDINGS"],
        "`mine rules` without a support",
        [
            View(_FINDINGS, "One row is a finding, and the best comes first.", _FINDING),
            View(_VARIANTS, "One row is a rule that says much the same as a finding.", _FINDING, table="variants"),
        ],
    ),
    Result(
        "Rules",
        ["RULE-SET"],
        "`mine rules` with a support, or `evaluate` of rules",
        [View(kinds.RULE_SET, "One row is a rule.", _RULE, ASKED_MEASURES)],
    ),
    Result("Itemsets", ["ITEMSETS"], "`mine itemsets`", [View(kinds.ITEMSETS, "One row is an itemset.", _ITEMSET)]),
    Result(
        "Boolean rules",
        ["BOOLEAN-RULE-SET"],
        "`mine rules --connectives`",
        [View(kinds.BOOLEAN_RULE_SET, "One row is a rule between two queries.", _QUERY, ASKED_MEASURES)],
    ),
    Result(
        "Queries",
        ["QUERIES"],
        "`query`",
        [View(kinds.QUERIES, "One row is a query. The columns of rules are there if any query is one.", _QUERY)],
    ),
    Result(
        "Rules with data",
        ["DATA-WITH-RULES"],
        "`evaluate --feature`",
        [View(kinds.DATA_WITH_RULES, "One row is a rule and one value. The list is spread over rows.", _HOLDER)],
    ),
    Result(
        "Comparisons of rules",
        ["RULE-COMPARISON"],
        "`compare`",
        [View(kinds.RULE_COMPARISON, "One row is a rule of either side.", _CHANGE)],
    ),
    Result(
        "Recommenders",
        ["RECOMMENDER"],
        "`mine recommender`",
        [View(kinds.RECOMMENDER, "One row is an item and one of its neighbours.", _NEIGHBOUR)],
    ),
    Result(
        "Offers",
        ["RECOMMENDATIONS"],
        "`recommend`",
        [View(kinds.RECOMMENDATIONS, "One row is an offer to a group.", _OFFER, _OFFER_REASON)],
    ),
    Result(
        "Scores of offers",
        ["OFFER-SCORES"],
        "`evaluate` of a recommender",
        [View(kinds.OFFER_SCORES, "One row is a way to make offers.", _OFFER_SCORE)],
    ),
)
