"""Frequent atomsets and relational rules, found with WARMR."""
