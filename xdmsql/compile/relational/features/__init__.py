"""The SQL of features: aggregates along the key paths, as of each example's moment."""
