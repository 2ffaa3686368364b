"""The searches and learners that two or more families use."""
