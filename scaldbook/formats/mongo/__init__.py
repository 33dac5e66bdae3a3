"""MongoDB, through pymongo."""
