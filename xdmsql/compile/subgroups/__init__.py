"""The SQL of the search for subgroups."""
