"""Window functions over a partition whose groups lie end to end, each in its order."""
