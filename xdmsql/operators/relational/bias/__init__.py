"""The declarative bias: modes, as a statement writes them or as they follow from keys and types."""
