"""The one tree grower, for tests of any kind."""
