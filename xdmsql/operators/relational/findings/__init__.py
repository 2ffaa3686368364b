"""The short list of what goes together across tables, which needs no support."""
