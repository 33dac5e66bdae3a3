"""What users call. It builds nodes and computes nothing."""
