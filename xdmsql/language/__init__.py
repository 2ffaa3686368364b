"""Syntax trees of statements and of XPath."""
