"""Moved."""

from xdmsql.compile.association.item_bitmaps import item_bitmaps as item_bitmaps
