"""Subgroups: where a class or a number is unusually high or low. Flat and relational units share the search."""
