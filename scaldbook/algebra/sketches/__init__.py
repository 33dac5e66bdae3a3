"""Small summaries of many values, which merge. `base` says what they have in common."""
