"""How atomsets, clauses and relational rules are shown."""

from xdmsql.results.drawing.shared_charts import PATTERN_SIZES, RULE_CHARTS, most_frequent
from xdmsql.results.presentation import Presentation

ATOMSETS = Presentation(
    [most_frequent("Support", "reading", "pattern"), PATTERN_SIZES], holds_records=False, most_telling="merit"
)
CLAUSES = Presentation([most_frequent("Support", "reading", "clause")], holds_records=False, caveat="doubt")
RELATIONAL_RULE_SET = Presentation(RULE_CHARTS, holds_records=False, most_telling="merit")
FINDINGS = Presentation([most_frequent("Support", "finding")], holds_records=False, sentence="finding")
