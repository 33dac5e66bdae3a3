"""Random choices that are kept, so that what was made of them can be shrunk."""

import functools
import random


class Chooser:
    """Replays a tape, and past its end draws at random or, with no seed, takes the first option.

    A tape is a list of numbers and of the tapes of nested parts. Simpler options come first.
    """

    def __init__(self, seed=None, tape=()):
        self._random = None if seed is None else random.Random(seed)
        self._given, self.tape = iter(tape), []

    def pick(self, options):
        place = next(self._given, None)
        if not isinstance(place, int):
            place = self._random.randrange(len(options)) if self._random else 0
        self.tape.append(place % len(options))
        return options[place % len(options)]

    def one_in(self, n):
        return self.pick(range(n)) == n - 1

    def several(self, make, most, least=1):
        return [make() for _ in range(self.pick(range(least, most + 1)))]


def nested(method):
    """Gives each call a tape of its own, so that shrinking one part leaves the others alone."""

    @functools.wraps(method)
    def call(self, *given, **named):
        part, outer = next(self._given, ()), (self._given, self.tape)
        self.tape.append(own := [])
        self._given, self.tape = iter(part if isinstance(part, list) else ()), own
        made = method(self, *given, **named)
        self._given, self.tape = outer
        return made

    return call


def shrunk(tape, fails):
    """Simplifies each part in turn, outer ones first, as long as the tape still `fails`."""
    tape = list(tape)
    for place, part in enumerate(tape):

        def fails_with(other, place=place):
            return fails([*tape[:place], other, *tape[place + 1 :]])

        if isinstance(part, int):
            simpler = sorted({0, part // 2, part - 1}) if part else []
            tape[place] = next(filter(fails_with, simpler), part)
        else:
            tape[place] = [] if not part or fails_with([]) else shrunk(part, fails_with)
    return tape
