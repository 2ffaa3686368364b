"""The searches that families of operators share."""
