"""The SQL of time: when rows became known, the examples at their moments, and what happened after them."""
