"""Relational models: how they are stored, applied and printed."""
