"""Asking the driver's node, and each node that takes tasks, whether it meets a job's needs."""

import pickle
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError, RuntimeEnvSetupError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from scaldbook.runners.ray.caller import Caller
from scaldbook.runners.ray.remote.needs import Need

_CHECK_SECONDS = 0.1
_MOST_NODES_NAMED = 3


def problems(needs: Sequence[Need], caller: Caller, check: Callable[[], None]) -> list[str]:
    """Each problem once, with the nodes that have it."""
    question = pickle.dumps((needs, caller))
    nodes: list[dict[str, Any]] = ray.nodes()  # type: ignore[no-untyped-call]
    with ExitStack() as stack:
        for need in needs:
            stack.enter_context(need.checking())
        asked = {
            _ask(node["NodeID"], question): node
            for node in nodes
            if node["Alive"] and node["Resources"].get("CPU")
        }
        answers = {ray.get_runtime_context().get_node_id(): _problems_here(question)}
        while ray.wait(list(asked), num_returns=len(asked) or 1, timeout=_CHECK_SECONDS)[1]:
            check()
        for answer, node in asked.items():
            answers[node["NodeID"]] = answers.get(node["NodeID"]) or _read(answer)
    addresses = {node["NodeID"]: node["NodeManagerAddress"] for node in nodes}
    found: dict[str, list[str]] = {}
    for node_id, its_problems in answers.items():
        for problem in dict.fromkeys(its_problems):
            found.setdefault(problem, []).append(addresses[node_id])
    return [_placed(problem, where, len(answers)) for problem, where in found.items()]


def _problems_here(question: bytes) -> list[str]:
    needs, caller = pickle.loads(question)
    caller.enter()  # A module may read a variable as it is imported.
    return [problem for need in needs for problem in need.problems()]


def _ask(node_id: str, question: bytes) -> Any:
    def check_node(function: bytes, question: bytes) -> object:
        """Sent by value, so that it runs where Scaldbook cannot be imported."""
        return pickle.loads(function)(question)

    there = NodeAffinitySchedulingStrategy(node_id, soft=False)
    task: Any = ray.remote(check_node)
    placed = task.options(num_cpus=0, scheduling_strategy=there)
    return placed.remote(pickle.dumps(_problems_here), question)


def _read(answer: Any) -> list[str]:
    try:
        return list(ray.get(answer))
    except RayTaskError as error:
        return [f"Scaldbook cannot start: {type(error.cause).__name__}: {error.cause}."]
    except RuntimeEnvSetupError as error:
        return [str(error).strip()]
    except RayError:  # The node has left, so it will run no task.
        return []


def _placed(problem: str, where: list[str], nodes: int) -> str:
    if len(where) == nodes:
        return problem
    named = ", ".join(where[:_MOST_NODES_NAMED]) + ", ..." * (len(where) > _MOST_NODES_NAMED)
    return f"On {len(where)} of {nodes} nodes ({named}): {problem}"
