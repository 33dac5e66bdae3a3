"""Scaldbook beside other engines, on the same files and cores. See docs/benchmarks.md."""
