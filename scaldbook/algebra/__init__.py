"""Aggregators as monoids: start a state from values, merge states, present the result."""
