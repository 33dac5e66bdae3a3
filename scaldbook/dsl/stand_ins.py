"""The rows in memory that stand in for a tested job's taps."""

import inspect
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from operator import itemgetter
from typing import Any, Self

import polars as pl

from scaldbook.credentials import Secret
from scaldbook.dsl.binary_taps import SequenceFile
from scaldbook.dsl.custom_taps import CustomTap
from scaldbook.dsl.feeds import Kafka, Socket, Watch
from scaldbook.dsl.swaps import Role
from scaldbook.dsl.tap import Tap
from scaldbook.dsl.taps import Fields, Null, Rows, TextLine
from scaldbook.errors import PlanError, WriteError
from scaldbook.formats import base
from scaldbook.formats.frames import select
from scaldbook.formats.null import NullSink
from scaldbook.formats.rows import RowsSource, field_names
from scaldbook.lambdas.signatures import signature_of
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Node, Read, Write
from scaldbook.values.codec import to_rows

Row = tuple[Any, ...]

_PLACES = ("table", "query", "params")  # The optional arguments that say where a tap points.
_OWN_FIELDS = {
    TextLine: ("offset", "line"),
    SequenceFile: ("key", "value"),
    Socket: ("line",),
    Kafka: ("key", "value", "time"),
}


@dataclass
class _Contents:
    """What one file or table holds, as arguments for `Rows`."""

    place: object = field(repr=False)  # It may hold a password.
    label: str
    rows: Any = None
    fields: Fields | None = None
    is_written: bool = False
    sources: list[base.Source] = field(default_factory=list)

    def read_by(self, tap: Tap) -> Rows:
        rows, fields = self.rows, self.fields
        tap = _arguments(tap)["tap"] if isinstance(tap, Watch) else tap
        if isinstance(tap, TextLine) and (lines := self._lines()) is not None:
            offsets = accumulate((len(line.encode()) + 1 for line in lines), initial=0)
            rows, fields = list(zip(offsets, lines, strict=False)), None
        if isinstance(rows, list) and not any(isinstance(row, dict) for row in rows):
            named = _arguments(tap).get("fields")
            if named and fields and self.is_written and not set(named) <= set(fields):
                fields = None  # The reader names the columns of a file with no header.
            fields = fields or named or _own_fields(tap)
        return Rows(rows, fields)

    def _lines(self) -> list[str] | None:
        if self.is_written:
            return ["\t".join(map(str, row)) for row in self.rows]
        bare = isinstance(self.rows, list) and all(isinstance(row, str) for row in self.rows)
        return self.rows if bare else None


class StandIns:
    def __init__(self, contents: Iterable[_Contents] = ()) -> None:
        self._contents = list(contents)

    def copy(self) -> Self:
        return type(self)(_Contents(c.place, c.label, c.rows, c.fields) for c in self._contents)

    def give(self, tap: Tap, rows: Any, fields: Fields | None) -> None:
        contents = self._of(tap)
        contents.rows = list(rows) if isinstance(rows, Iterator | tuple | range) else rows
        contents.fields = fields or _arguments(tap).get("fields")

    def swap(self, tap: Tap, role: Role) -> Tap:
        if isinstance(tap, Rows | Null | _SinkTap):
            return tap
        contents = self._of(tap)
        if role == "sink":
            return _SinkTap(tap, contents)
        if contents.rows is None:
            swapped = [each.label for each in self._contents if each.rows is not None]
            raise PlanError(
                f"The job reads {tap!r}, which the test has not swapped. Add .source(tap, rows). "
                f"It has rows for {', '.join(swapped) or 'no tap'}."
            )
        rows = contents.read_by(tap)
        contents.sources.append(rows._source())
        return rows

    def keeps_here(self, roots: Sequence[Node]) -> bool:
        """Refuses a run that would touch a real tap, or that overlaps as a real one may not."""
        nodes = walk(roots)
        sources = [node.source for node in nodes if isinstance(node, Read)]
        written: list[_Contents] = []
        for node in nodes:
            if isinstance(node, Read) and not isinstance(node.source, RowsSource):
                raise _built_outside(node.source.label, node)
            if isinstance(node, Write) and not isinstance(node.sink, NullSink):
                if not isinstance(node.sink, _MemorySink):
                    raise _built_outside(node.sink.label, node)
                contents = node.sink.contents
                is_read = any(source in contents.sources for source in sources)
                if is_read or any(other is contents for other in written):
                    what = "the job's input" if is_read else "another sink"
                    raise PlanError(f"{contents.label} would write over {what}.", node.origin.place)
                written.append(contents)
        return True

    def written(self, tap: Tap) -> Rows:
        contents = self._of(tap)
        if not contents.is_written:
            labels = ", ".join(each.label for each in self._contents if each.is_written)
            raise PlanError(f"The job did not write {tap!r}. It wrote {labels or 'nothing'}.")
        return Rows(contents.rows, contents.fields)

    def _of(self, tap: Tap) -> _Contents:
        if not isinstance(tap, Tap):
            raise PlanError(f'Expected a tap, such as Tsv("out.tsv"), not {tap!r}.')
        place = _place(tap)
        if not (found := next((each for each in self._contents if each.place == place), None)):
            self._contents.append(found := _Contents(place, repr(tap)))
        return found


def _built_outside(label: str, node: Node) -> PlanError:
    message = f"A test cannot swap {label}, whose pipe was made outside `build`. Move it there."
    return PlanError(message, node.origin.place)


def _arguments(tap: Tap) -> dict[str, Any]:
    args, kwargs = tap._arguments
    bound = signature_of(type(tap).__init__).bind(tap, *args, **kwargs)
    bound.apply_defaults()
    return dict(list(bound.arguments.items())[1:])


def _own_fields(tap: Tap) -> Fields | None:
    """A custom tap's are an attribute. A property may open the data, so it is not asked."""
    declared = inspect.getattr_static(tap, "fields")
    return _OWN_FIELDS.get(type(tap)) if inspect.isdatadescriptor(declared) else declared or None


def _plain(value: object) -> object:
    if isinstance(value, Tap):
        return _place(value)
    if isinstance(value, Secret):
        return value.reveal()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _place(tap: Tap) -> object:
    """Where a tap points. Of a custom tap's arguments, any may say that."""
    parameters = signature_of(type(tap).__init__).parameters
    is_custom = not type(tap).__init__.__module__.startswith("scaldbook.")
    return type(tap), [
        _plain(value)
        for name, value in _arguments(tap).items()
        if is_custom or name in _PLACES or parameters[name].default is inspect.Parameter.empty
    ]


class _SinkTap(Tap):
    def __init__(self, real: Tap, contents: _Contents) -> None:
        self._real, self._contents = real, contents

    def _sink(self) -> base.Sink:
        return _MemorySink(self._real, self._contents, ())


class _MemorySink(base.Sink):
    def __init__(self, real: Tap, contents: _Contents, partition_by: tuple[str, ...]) -> None:
        arguments = _arguments(real)
        self.real, self.contents, self.partition_by = real, contents, partition_by
        self.label, self.token = contents.label, f"test:{id(contents)}"
        self.mode = arguments.get("mode", "replace")
        named = arguments.get("fields") or (isinstance(real, CustomTap) and _own_fields(real))
        self.fields = field_names(named) if named else None

    def partitioned(self, keys: tuple[str, ...]) -> base.Sink:
        return _MemorySink(self.real, self.contents, keys)

    def begin(self, fields: tuple[str, ...]) -> base.Write:
        if self.mode == "error" and self.contents.rows is not None:
            raise WriteError(f'{self.label} exists, and its mode is "error".')
        for name in (*(self.fields or ()), *self.partition_by):
            if name not in fields:
                raise WriteError(f"{self.label} needs `{name}`. The pipe has {', '.join(fields)}.")
        return _MemoryWrite(self, self.fields or fields)


@dataclass(frozen=True)
class _MemoryWrite(base.Write):
    sink: _MemorySink
    fields: tuple[str, ...]

    def write_part(self, index: int, batches: Iterable[pl.DataFrame]) -> list[Row]:
        return [row for batch in batches for row in to_rows(select(batch, self.fields))]

    def commit(self, receipts: Sequence[list[Row]]) -> None:
        contents, rows = self.sink.contents, [row for part in receipts for row in part]
        contents.rows = [*self._kept(rows), *rows]
        contents.fields, contents.is_written = list(self.fields), True

    def _kept(self, new: list[Row]) -> list[Row]:
        """The rows from before: all in an append, and those of the partitions left alone."""
        sink = self.sink
        if sink.contents.rows is None or (sink.mode != "append" and not sink.partition_by):
            return []
        before = sink.contents.rows
        if not sink.contents.is_written:
            before = sink.contents.read_by(sink.real).project(*self.fields).collect("local")
        if sink.mode == "append":
            return list(before)
        key = itemgetter(*map(self.fields.index, sink.partition_by))
        replaced = set(map(key, new))
        return [row for row in before if key(row) not in replaced]

    def abort(self) -> None:
        """Nothing was staged."""
