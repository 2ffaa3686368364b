"""The steps that read units: rows with typed parameters, and labelled trees."""
