"""SQL, lowered to the nodes of a plan. Only this package imports sqlglot."""
