"""Files to rows, streamed."""
