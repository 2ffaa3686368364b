"""Moved."""

from xdmsql.compile.association.eclat_walk import unfolded as unfolded
