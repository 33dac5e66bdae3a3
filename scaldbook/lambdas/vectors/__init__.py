"""What an expression is worth on every row of a batch, and the rows that it is worth it on."""
