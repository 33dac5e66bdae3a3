"""The sample of a source, and sources whose types a search has found to be wider."""

from dataclasses import dataclass, field

from scaldbook.errors import ReadError, ScaldbookError
from scaldbook.formats.base import RereadError, Source
from scaldbook.plan.nodes import Read
from scaldbook.plan.tokens import digest
from scaldbook.runners.preview import budget
from scaldbook.runners.preview.cache import Shelf
from scaldbook.runners.preview.part import Caught, Part
from scaldbook.values.frames import pick

_REREADS: Shelf[tuple[Source, str]] = Shelf()


@dataclass
class Sources:
    """Each source's version is asked for once, so that one preview sees one state of it."""

    _versions: dict[str, str] = field(default_factory=dict)
    _rereads: dict[str, tuple[Source, str]] = field(default_factory=dict)

    def version(self, source: Source) -> str:
        if source.token not in self._versions:
            self._versions[source.token] = source.version()
        return self._versions[source.token]

    def widen(self, reread: RereadError) -> None:
        self._rereads[reread.token] = found = reread.source, reread.note
        _REREADS.put(digest(reread.token, self._versions[reread.token]), found)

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
    return Part(
        frame,
        "exact" if sample.complete else "real",
        1.0 if sample.complete else read / total if 0 < read < total else None,
        {source.token: (read, total)},
        notes=tuple(source.notes(node.fields)),
        trapped=Caught(len(rejected), str(rejected[0])) if rejected else None,
    )
