"""Files, frames, tables and exports made into the layouts of items."""
