"""What the measures of patterns and rules mean, for a reader who is no miner. {units} is the data's own noun."""

PATTERN_TERMS = {
    "count": "How many {units} have all of it.",
    "support": "The same as a share of all {units}: 0.02 is 2%.",
}
RULE_TERMS = {
    "body": "The rule's “if”: what the {units} have.",
    "head": "The rule's “then”: what they also tend to have.",
    "count": "How many {units} have both the body and the head.",
    "support": PATTERN_TERMS["support"],
    "confidence": "Of the {units} with the body, the share that also have the head.",
    "lift": "How many times as common the head is with the body as among all {units}. 1 is no link.",
    "leverage": "The share of all {units} that have both, less what chance would give. It favours common rules.",
    "conviction": "How many times as often the rule would fail by chance as it does. 1 is no link.",
    "expected": "The count that there would be without a link.",
    "p_value": "The chance of so clear a result if there were no link. The smaller, the surer.",
    "p_adjusted": "The same chance, allowing for how many rules were tested.",
    "variants": "How many weaker rules say much the same.",
    "coverage": "The share of all {units} that have the body.",
    "jaccard": "Of the {units} with the body or the head, the share that have both.",
    "odds_ratio": "The odds of the head with the body, over its odds without. 1 is no link.",
    "relative_risk": "How many times as common the head is with the body as without. 1 is no link.",
    "phi": "The correlation of body and head, from -1 to 1. 0 is no link.",
}
