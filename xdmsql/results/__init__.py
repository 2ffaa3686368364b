"""Each kind of result: its columns, and its XML both ways."""
