"""XPath 1.0 compiled to SQL."""
