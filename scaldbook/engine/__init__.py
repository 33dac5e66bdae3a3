"""Runs one stage on one partition. It knows no runner."""
