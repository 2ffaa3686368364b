"""Items on their way out: exports and the report."""
