"""Caches and snapshots: rows that one run keeps for the next.

`stamps` names what a node gives from its sources as they are now. `caches` and `snapshots` hold
an `entry` under each name. `serving` puts entries in place of the nodes that they stand for, and a
`keeper` makes those that a run lacks. `effects` is all that those nodes did besides giving rows.
"""
