"""Atomsets and clauses as text: in Prolog syntax, and in plain English."""
