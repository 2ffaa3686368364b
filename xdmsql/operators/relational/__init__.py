"""Patterns across tables."""
