"""The sample of a source, and sources whose types a search has found to be wider."""

from dataclasses import dataclass, field

from scaldbook.errors import ReadError, ScaldbookError
from scaldbook.formats.base import Request, RereadError, Source
from scaldbook.plan.nodes import Read
from scaldbook.plan.tokens import digest
from scaldbook.runners.preview import budget
from scaldbook.runners.preview.cache import Shelf
from scaldbook.runners.preview.part import Caught, Part
from scaldbook.runners.preview.session import Session
from scaldbook.runners.rereads import CHECKED_BYTES
from scaldbook.runners.witnesses import Rereads
from scaldbook.values.frames import pick

_REREADS: Shelf[tuple[Source, str]] = Shelf()
_CONFIRMED: Shelf[int] = Shelf()
"""How many of a source's splits are known to fit its guessed types."""


@dataclass
class Sources:
    """Each source's version is asked for once, so that one preview sees one state of it."""

    _versions: dict[str, str] = field(default_factory=dict)
    _rereads: Rereads = field(default_factory=dict)

    def version(self, source: Source) -> str:
        if source.token not in self._versions:
            self._versions[source.token] = source.version()
        return self._versions[source.token]

    def widen(self, reread: RereadError) -> None:
        self._rereads[reread.token] = found = reread.source, reread.note
        _REREADS.put(digest(reread.token, self._versions[reread.token]), found)

    def learn(self, rereads: Rereads) -> None:
        """Takes on the types that a full run found."""
        self._rereads = rereads | self._rereads

    def widest(self, source: Source) -> tuple[Source, list[str]]:
        """The source as a full run would come to read it, and why."""
        notes = []
        while found := self._rereads.get(source.token) or _REREADS.get(
            digest(source.token, self.version(source))
        ):
            source = found[0]
            notes.append(found[1])
        return source, notes


def sampled(node: Read) -> Part:
    source, rejected = node.source, list[ReadError]()
    try:
        if node.origin.trapped:
            sample = source.sample_past_errors(
                budget.SAMPLE_BYTES, lambda error, _: rejected.append(error)
            )
        else:
            sample = source.sample(budget.SAMPLE_BYTES)
    except ScaldbookError as error:
        return Part.failed(node.fields, error)
    frame, read, total = pick(sample.frame, node.fields), sample.bytes_read, sample.total_bytes
    lost = len(rejected)
    return Part(
        frame,
        "exact" if sample.complete else "real",
        1.0 if sample.complete else read / total if 0 < read < total else None,
        {source.token: (read, total)},
        notes=tuple(source.notes(node.fields)),
        trapped=Caught(lost, lost + frame.height, str(rejected[0])) if lost else None,
    )


def confirm_types(session: Session, node: Read) -> bool:
    """Reads on past a limit's rows as a full run would. False if time ends before the input."""
    source = node.source
    if (size := source.size()) > CHECKED_BYTES or not (fields := source.guessed(node.fields)):
        return True
    splits = source.splits(Request(fields), min(size + 1, budget.CHUNK_BYTES))
    for done in range(_CONFIRMED.get(key := session.stamps[node]) or 0, len(splits)):
        for _ in splits[done].read_past_errors(lambda *_: None):
            if budget.now() > session.budget.for_search():
                return False
        _CONFIRMED.put(key, done + 1)
    return True
