"""The catalogue and the layouts of items."""
