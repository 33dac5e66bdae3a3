"""A closed set of frozen nodes, checked when they are built."""
