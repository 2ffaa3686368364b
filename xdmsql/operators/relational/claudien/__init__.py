"""Clauses that hold in the data, found with CLAUDIEN."""
