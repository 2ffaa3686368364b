"""The connection, the step runner and the private server."""
