"""Python functions: captured with what they use, and run on whole columns where that is exact."""
