"""Reading the units of a statement, for the families that learn from rows or from trees."""
