"""The SQL steps of the relational learners."""
