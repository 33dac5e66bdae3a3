"""Python values in Polars columns, with nothing lost either way."""
