"""Moved."""

from xdmsql.operators.association.kinds import ITEMSETS as ITEMSETS
from xdmsql.operators.association.kinds import RULE_SET as RULE_SET
from xdmsql.results.measure_columns import MEASURE_COLUMNS as MEASURE_COLUMNS
from xdmsql.results.measure_columns import MEASURE_TAGS as MEASURE_TAGS
