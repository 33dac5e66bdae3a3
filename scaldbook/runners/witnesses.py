"""The rows on which full runs failed, kept for the previews that follow."""

import pickle
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from scaldbook.errors import ScaldbookError
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Node
from scaldbook.plan.tokens import digest
from scaldbook.runners.ray import files
from scaldbook.runners.tracing import Role, Witness

_FOLDER = "failed-rows-1"  # The number is the format's version.
_MOST_KEPT = 16
_KEPT_SECONDS = 7 * 86_400

_known: dict[str, Witness] = {}
_settled: set[str] = set()


def remember(error: ScaldbookError, *, on_disk: bool = False) -> None:
    """A job's witness goes on disk, since the kernel may have been restarted when it is wanted."""
    witness = getattr(getattr(error, "clues", None), "witness", None)
    if witness is None:
        return
    name = _name(witness)
    _settled.discard(name)
    _known[name] = _known.pop(name, witness)
    for old in list(_known)[:-_MOST_KEPT]:
        del _known[old]
    if on_disk:
        files.write(files.make_private(files.home(_FOLDER)) / name, pickle.dumps(witness))


def recall(nodes: Sequence[Node]) -> list[tuple[Node, Witness]]:
    """The witnesses that come from these nodes."""
    by_token = {node.token: node for node in nodes}
    found = dict(_known)
    for path in _saved():
        if path.name not in found and path.name.partition("-")[0] in by_token:
            with suppress(FileNotFoundError):
                found[path.name] = pickle.loads(path.read_bytes())
    return [(by_token[each.token], each) for each in found.values() if each.token in by_token]


def settle(roots: Sequence[Node]) -> None:
    """The user has run a fix, so previews need no longer say that it works."""
    nodes = walk(roots)
    if recalled := recall(nodes):
        roles = set(map(Role.of, nodes))
        _settled.update(_name(witness) for _, witness in recalled if witness.role in roles)


def is_settled(witness: Witness) -> bool:
    return _name(witness) in _settled


def _name(witness: Witness) -> str:
    return f"{witness.token}-{digest(witness.role, witness.error)}"


def _saved() -> list[Path]:
    """The latest files. It removes the others."""
    times = {}
    for path in files.home(_FOLDER).glob("[!.]*"):
        with suppress(FileNotFoundError):
            times[path] = path.stat().st_mtime
    recent = [path for path, saved in times.items() if time.time() - saved < _KEPT_SECONDS]
    kept = sorted(recent, key=times.__getitem__)[-_MOST_KEPT:]
    for path in times.keys() - kept:
        path.unlink(missing_ok=True)
    return kept
