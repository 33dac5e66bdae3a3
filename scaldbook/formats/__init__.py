"""One module for each format: how it is split, read, sampled, written and committed."""
