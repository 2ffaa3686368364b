"""Moved."""

from xdmsql.operators.association.kinds import BOOLEAN_RULE_SET as BOOLEAN_RULE_SET
from xdmsql.operators.association.kinds import QUERIES as QUERIES
from xdmsql.operators.association.kinds import RULE_COMPARISON as RULE_COMPARISON
