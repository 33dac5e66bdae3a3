"""What a pickle says, whatever order its sets were in. Each process orders strings its own way."""

import pickle
import pickletools

_TEXT = frozenset({"SHORT_BINUNICODE", "BINUNICODE", "SHORT_BINBYTES", "BINBYTES"})
_SCALARS = _TEXT | {"NONE", "NEWTRUE", "NEWFALSE", "BININT", "BININT1", "BININT2", "BINFLOAT"}
_MOST_BYTES = 4 * 2**20  # Reading takes about a second at this size.

Instruction = tuple[str, object]


def with_sorted_sets(data: bytes) -> bytes:
    """Equal for two pickles that differ only in the order of sets of scalars. It is no pickle."""
    if len(data) > _MOST_BYTES or not (pickle.EMPTY_SET in data or pickle.FROZENSET in data):
        return data
    said: list[Instruction] = []
    has_sets = False
    memo: list[Instruction] = []
    for opcode, argument, _ in pickletools.genops(data):
        match opcode.name:
            case "FRAME":
                pass
            case "MEMOIZE":  # A string's number depends on its place in a set.
                memo.append(said[-1] if said[-1][0] in _TEXT else ("GET", len(memo)))
            case "BINGET" | "LONG_BINGET":
                assert isinstance(argument, int)
                said.append(memo[argument])
            case "ADDITEMS" | "FROZENSET":
                _end_set(said, opcode.name)
                has_sets = True
            case name:
                said.append((name, argument))
    if not has_sets:
        return data
    ordered = (sorted(each) if isinstance(each, list) else each for _, each in said)
    return ascii(list(zip((name for name, _ in said), ordered, strict=True))).encode()


def _end_set(said: list[Instruction], name: str) -> None:
    """A large set's members come in several batches, which become one."""
    start = len(said)
    while said[start - 1][0] in _SCALARS:
        start -= 1
    if said[start - 1][0] != "MARK":
        said.append((name, None))
        return
    members = list(map(ascii, said[start:]))
    del said[start - 1 :]
    if said[-1][0] == name == "ADDITEMS" and isinstance(earlier := said[-1][1], list):
        earlier += members
    else:
        said.append((name, members))
