"""Atomsets as text."""

from xdmsql.operators.relational.wording.readings import Wording

__all__ = ["Wording"]
