"""Atomsets and Datalog compiled to SQL."""
