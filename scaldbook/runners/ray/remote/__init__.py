"""Jobs on a cluster that somebody else started, reached only through its Jobs address."""
