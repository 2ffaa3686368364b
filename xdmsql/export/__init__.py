"""XDM views and lineage."""
