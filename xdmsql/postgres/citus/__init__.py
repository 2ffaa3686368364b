"""Running steps on the workers of a Citus cluster. Only a distributed source brings this into play."""
