"""SQL's expressions and aggregate functions.

`translate` and `measures` turn sqlglot's trees into terms. What a task unpickles needs no sqlglot.
"""
