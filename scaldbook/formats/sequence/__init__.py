"""Hadoop SequenceFiles."""
