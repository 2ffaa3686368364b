"""Moved."""

from xdmsql.compile.result_filter import Range as Range
from xdmsql.compile.result_filter import filtered as filtered
