"""Walks the tree of a function once for a whole batch."""
