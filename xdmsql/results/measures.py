"""Moved."""

from xdmsql.results.measure_columns import with_measures as with_measures
