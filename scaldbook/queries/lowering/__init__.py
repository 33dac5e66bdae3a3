"""From relations to the nodes of a plan.

Each function that lowers a relation takes a `domain`: None, or the distinct values of the fields
that the relation takes from outside. Its rows are then those for each row of the domain, with the
domain's fields beside them. So a correlated subquery runs once, and is joined back by those fields.
"""
