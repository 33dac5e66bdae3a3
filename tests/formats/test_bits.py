import random
from itertools import accumulate

import numpy as np
import pytest

from scaldbook.formats.bits import Bits


@pytest.mark.parametrize("length", [0, 1, 63, 64, 65, 128, 1000, 2**18 + 70])
def test_bits_agree_with_lists(length):
    flags = random.Random(length).choices([0, 1], [3, 1], k=length)
    bits = Bits.where(np.array(flags, np.uint8), lambda chunk: chunk == 1)
    totals = list(accumulate(flags, initial=0))
    assert bits.count() == sum(flags)
    assert bool(bits) == any(flags)
    assert bits.positions().tolist() == [at for at, flag in enumerate(flags) if flag]
    assert bits.next(first=True).mask().tolist() == [1, *flags][:length]
    assert bits.next().count() == sum(flags[:-1])
    assert bits.previous().mask().tolist() == [*flags, 0][1:]
    assert bits.paired().mask().tolist() == [total % 2 for total in totals[1:]]
    assert bits.count_before(np.arange(length + 1)).tolist() == totals
