"""Where a plan runs: on a sample, in this process, or on Ray."""
