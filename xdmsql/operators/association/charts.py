"""How itemsets, rules and what is made from them are shown and exported."""

from typing import NoReturn

from xdmsql.errors import InputError
from xdmsql.operators.association.pmml_model import association_pmml
from xdmsql.postgres.runner import Runner
from xdmsql.results.drawing.shared_charts import PATTERN_SIZES, RULE_CHARTS, histogram, most_frequent, rule_plot, tally
from xdmsql.results.presentation import Presentation
from xdmsql.schema.state import ItemVersion


def _refuse_pmml(runner: Runner, item: ItemVersion) -> NoReturn:
    raise InputError(f"PMML's association rules have no OR or NOT, so '{item.name}' can be exported only as XML.")


ITEMSETS = Presentation([most_frequent("Support", "items"), PATTERN_SIZES], holds_records=False, pmml=association_pmml)
RULE_SET = Presentation(RULE_CHARTS, holds_records=False, pmml=association_pmml, most_telling="leverage")
RULE_FINDINGS = Presentation(RULE_CHARTS[:1], holds_records=False, pmml=association_pmml, sentence="finding")
BOOLEAN_RULE_SET = Presentation(RULE_CHARTS, holds_records=False, pmml=_refuse_pmml)
RECOMMENDER = Presentation([tally("Most often a neighbour", "head")], holds_records=False)
OFFER_SCORES = Presentation(holds_records=False)
QUERIES = Presentation([most_frequent("Support", "name", "query")], holds_records=False)
RULE_COMPARISON = Presentation(
    [
        tally("Rules", "status"),
        rule_plot("old_confidence", "new_confidence", "new_lift", "Before and after", same_scale=True),
    ],
    holds_records=False,
)
DATA_WITH_RULES = Presentation([tally("Rows for each rule", "body", "head")])
RECOMMENDATIONS = Presentation(
    [tally("Most often recommended", "head"), histogram("Confidence", "confidence", "offers")]
)
