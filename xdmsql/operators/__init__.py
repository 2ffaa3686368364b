"""The operators: one package or module a family."""
