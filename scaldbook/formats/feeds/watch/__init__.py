"""The files that arrive in a folder, and the records that are appended to them."""
