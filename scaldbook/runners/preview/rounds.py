"""A loop's rounds on the sample, for as long as there is time."""

from collections.abc import Mapping
from dataclasses import replace

from scaldbook.errors import ConvergenceError
from scaldbook.plan.barriers import Loop
from scaldbook.plan.loops import body_of, inside, needs
from scaldbook.plan.nodes import Node, Sample
from scaldbook.runners.preview import budget
from scaldbook.runners.preview.part import Part, all_reads
from scaldbook.runners.preview.session import Session


def looped(session: Session, loop: Loop) -> Part:
    """It is exact if all that the loop reads is, and the rounds come to their end."""
    given = {node: session.own[node] for node in needs(loop)}
    until = session.budget.for_search()
    if any(part.kind != "exact" for part in given.values()):
        until = (budget.now() + until) / 2  # More rounds would make it no truer.
        given = {node: Part(part.frame, "sampled", None) for node, part in given.items()}
    part = _rounds(session, loop, given, until, ())
    return part.but(reads=all_reads(session.own[node] for node in given))


def _rounds(
    session: Session, loop: Loop, given: Mapping[Node, Part], until: float, outer: tuple[int, ...]
) -> Part:
    nodes = body_of(loop).nodes
    inner, state, changes = inside(nodes), _alone(given[loop.state.input]), 0
    for done in range(loop.rounds):
        if done and budget.now() > until:
            return _stopped(state, done)
        parts, rounds = {**given, loop.state: state}, (*outer, done + 1)
        for node in (each for each in nodes if each not in inner):
            if isinstance(node, Loop):
                parts[node] = _rounds(session, node, parts, until, rounds)
            else:
                step = node.in_rounds(rounds) if isinstance(node, Sample) else node
                parts[node] = session.step(step, [parts[source] for source in node.inputs])
            if error := parts[node].error:
                error.add_note(loop.note_of(done + 1))
                return Part.failed(loop.fields, error)
        following = _alone(parts[loop.inputs[1]])
        if any(parts[end].cut_short for end in loop.inputs[1:]):
            return _stopped(state, done) if done else _stopped(following, 1)
        state, changes = following, parts[loop.inputs[-1]].height
        if loop.converges and not changes:
            where = "" if state.kind == "exact" else " on the sample"
            return state.but(f"converged in {_counted(done + 1)}{where}.")
    if not loop.converges:
        return state
    if state.kind != "exact":
        return state.but(f"did not converge on the sample in {_counted(loop.rounds)}.")
    error = ConvergenceError.after(loop.origin.label, loop.origin.place, loop.rounds, changes)
    return Part.failed(loop.fields, error)


def _alone(part: Part) -> Part:
    """Without the rounds before it."""
    return Part(part.frame, part.kind, part.share)


def _stopped(state: Part, done: int) -> Part:
    stopped = replace(state, kind="sampled", share=None, cut_short=True)
    remark = f"shows the state after {_counted(done)}, as a preview could run no more."
    return stopped.but(remark, out_of_time=state.kind == "exact")


def _counted(rounds: int) -> str:
    return f"{rounds:,} round{'s' * (rounds > 1)}"
