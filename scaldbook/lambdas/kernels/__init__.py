"""Python's operations on operands.

A kernel takes the `Rows` and then Python's own arguments. It trips each row on which its result
might not be Python's. A tripped or inactive row may hold anything, and must break nothing.
Only the operands' types and constants may decide that a kernel is unsupported, never the rows.
"""
