"""Filters, samples and splits of an item."""
