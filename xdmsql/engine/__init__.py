"""Transitions: binding their statements to items, storing sources, and keeping results fresh."""
