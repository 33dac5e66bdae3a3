"""Every kind of sketch, by the name that it is stored under."""

from typing import Any

from scaldbook.algebra.sketches.base import Sketch
from scaldbook.algebra.sketches.decayed import Decayed
from scaldbook.algebra.sketches.distinct import HyperLogLog, MinHash
from scaldbook.algebra.sketches.lookups import BloomFilter, CountMin
from scaldbook.algebra.sketches.moments import Moments
from scaldbook.algebra.sketches.quantiles import Quantiles
from scaldbook.algebra.sketches.ranked import FrequentItems, TopK

_ALL: tuple[type[Sketch[Any]], ...] = (
    BloomFilter, CountMin, Decayed, FrequentItems, HyperLogLog, MinHash, Moments, Quantiles, TopK,
)  # fmt: skip
KINDS = {kind.__name__: kind for kind in _ALL}
