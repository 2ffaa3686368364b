"""Scorecards and boosted trees: fitting them, and what they can do as models."""
