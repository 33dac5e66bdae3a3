"""The stages that a plan shows: the steps between which rows never leave their task."""

from collections import defaultdict
from collections.abc import Sequence

from scaldbook.runners.skeleton import SkeletonStep


def stages_of(steps: Sequence[SkeletonStep]) -> list[list[int]]:
    """The positions of each stage's steps. A stage comes after those that it reads.

    Two branches at one depth are two stages, so that each can be drawn by the step that reads it.
    """
    leaders = list(range(len(steps)))

    def leader(position: int) -> int:
        while leaders[position] != position:
            leaders[position] = leaders[leaders[position]]
            position = leaders[position]
        return position

    for position, step in enumerate(steps):
        for source in step.inputs:
            if steps[source].stage == step.stage:
                leaders[leader(source)] = leader(position)
    members = defaultdict(list)
    for position in range(len(steps)):
        members[leader(position)].append(position)

    turns: dict[int, int] = {}
    for own in sorted(members.values(), key=lambda own: steps[own[0]].stage):
        before = (turns[s] for p in own for s in steps[p].inputs if s in turns)
        turns |= dict.fromkeys(own, max([own[0], *before]))
    return sorted(members.values(), key=lambda own: (turns[own[0]], steps[own[0]].stage))
