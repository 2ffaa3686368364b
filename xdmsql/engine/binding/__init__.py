"""Binding a statement to the items that it names."""
