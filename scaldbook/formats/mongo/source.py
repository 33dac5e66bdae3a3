"""Reading a collection by ranges of its `_id` index."""

import copy
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise, repeat
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from scaldbook.formats.base import Request, RereadError, Sample, Source, Split
from scaldbook.formats.database.address import Address
from scaldbook.formats.database.reporting import StoreError, reading
from scaldbook.formats.files import MOST_FIELDS, digest
from scaldbook.formats.frames import filled
from scaldbook.formats.mongo import filters
from scaldbook.formats.mongo.server import (
    DRIVER,
    Document,
    connect,
    decoded,
    description,
    identities,
)
from scaldbook.values.codec import to_column

if TYPE_CHECKING:
    from pymongo.collection import Collection

_SEARCHED_BYTES = 2**23
_SAMPLE_SPANS = 16
_FRESH_SECONDS = 5
_BATCH_BYTES = 2**24  # No document is larger.
_BATCH_ROWS = 2**14
_FEW_ROWS = 2**10  # For a view, whose documents may be of any size.
_UNKNOWN = "scaldbook unknown keys"
_KEYS = {"$map": {"input": {"$objectToArray": "$$ROOT"}, "in": "$$this.k"}}


class _Shape(NamedTuple):
    """A view has no index, and its size is not known."""

    is_indexed: bool
    documents: int
    size: int


class MongoSource(Source):
    imports = (DRIVER,)

    def __init__(
        self, label: str, address: Address, name: str, fields: tuple[str, ...] | None
    ) -> None:
        self.label, self.address, self.name = label, address, name
        self.has_all_keys = fields is None
        if fields is None:
            with reading(label), connect(address, name) as collection:
                fields = _keys(_sampled(collection, _SEARCHED_BYTES)[0])
        self.fields = fields
        self.token = digest(address.token, name, fields, self.has_all_keys)

    def tables(self) -> frozenset[str]:
        with reading(self.label), connect(self.address, self.name) as collection:
            return identities(collection)

    def version(self) -> str:
        """Nothing cheap tells of an update, so the clock stands in."""
        with reading(self.label), connect(self.address, self.name) as collection:
            made = (description(collection) or {}).get("info")
            return digest(made, _shape(collection), time.time() // _FRESH_SECONDS)

    def size(self) -> int:
        with reading(self.label), connect(self.address, self.name) as collection:
            return _shape(collection).size

    def splits(self, request: Request, target_bytes: int) -> list[Split]:
        cuts: list[Document] = []
        with reading(self.label), connect(self.address, self.name) as collection:
            shape = _shape(collection)
            step = max(1, -(-shape.documents * target_bytes // max(1, shape.size)))
            while shape.is_indexed and step < shape.documents:
                onward = _in_order(cuts[-1] if cuts else None, None)
                if not (cut := collection.find_one({}, ["_id"], skip=step, **onward)):
                    break
                cuts.append(cut)
        ranges = [_in_order(*ends) for ends in pairwise([None, *cuts, None])]
        size = shape.size // len(ranges)
        rows = min(_BATCH_ROWS, _BATCH_BYTES * shape.documents // max(1, shape.size)) or _FEW_ROWS
        return [_Range(self, request, r if shape.is_indexed else {}, size, rows) for r in ranges]

    def sample(self, budget_bytes: int) -> Sample:
        with reading(self.label), connect(self.address, self.name) as collection:
            documents, read, complete = _sampled(collection, budget_bytes)
            total = read if complete else max(read + 1, _shape(collection).size)
        whole = complete and not self.lacks_a_key(documents)
        return Sample(_as_frame(documents, self.fields), read, total, whole)

    def lacks_a_key(self, documents: Sequence[Document]) -> bool:
        if not self.has_all_keys:
            return False
        unknown = any(map(dict.get, documents, repeat(_UNKNOWN)))
        return unknown or not set().union(*documents) <= {*self.fields, _UNKNOWN}

    def widened(self, collection: "Collection[Document]") -> RereadError:
        """The server lists every key, so that the run starts again only once."""
        keys: list[Any] = [
            {"$project": {"key": _KEYS}},
            {"$unwind": "$key"},
            {"$group": {"_id": "$key"}},
        ]
        found = collection.aggregate([*keys, {"$sort": {"_id": 1}}, {"$limit": MOST_FIELDS + 1}])
        wider = copy.copy(self)
        wider.fields = _keys([self.fields, [key["_id"] for key in found]])
        wider.token = digest(self.token, wider.fields)
        new = ", ".join(f"`{key}`" for key in wider.fields[len(self.fields) :])
        note = f"{self.label} has keys that its sample lacked: {new}."
        return RereadError(self.token, wider, note)

    def projection(self, fields: Sequence[str]) -> Document | None:
        """Fetches just these fields, and the names of any that were not expected."""
        if not all(map(filters.is_plain, fields)) or (self.has_all_keys and fields == self.fields):
            return None
        unknown = {"$setDifference": [_KEYS, {"$literal": list(self.fields)}]}
        checked = {_UNKNOWN: unknown} if self.has_all_keys else {}
        return {"_id": not fields} | dict.fromkeys(fields, True) | checked


@dataclass
class _Range(Split):
    source: MongoSource
    request: Request
    order: dict[str, Any]
    size: int
    batch_rows: int

    def read(self) -> Iterator[pl.DataFrame]:
        source, fields, conditions = self.source, self.request.fields, self.request.conditions
        with reading(source.label), connect(source.address, source.name) as collection:
            query = filters.kept(conditions), source.projection(fields)
            with collection.find(*query, batch_size=_BATCH_ROWS, **self.order) as found:
                documents = list(islice(found, self.batch_rows))
                while True:
                    if source.lacks_a_key(documents):
                        raise source.widened(collection)
                    yield _as_frame(documents, fields)
                    if not (documents := list(islice(found, self.batch_rows))):
                        return


def _as_frame(documents: Sequence[Document], fields: Sequence[str]) -> pl.DataFrame:
    def values(field: str) -> list[Any]:
        return list(map(_at_path if "." in field else dict.get, documents, repeat(field)))

    return filled({f: to_column(values(f)) for f in fields}, fields, len(documents))


def _at_path(value: Any, path: str) -> Any:
    """A key with dots in it, or else what they lead to, through lists too, as in MongoDB."""
    if isinstance(value, list):
        return [_at_path(item, path) for item in value]
    if not isinstance(value, dict):
        return None
    key, dot, rest = path.partition(".")
    return _at_path(value.get(key), rest) if dot and path not in value else value.get(path)


def _in_order(low: Document | None, high: Document | None) -> dict[str, Any]:
    """Bounds on the index cover ids of every type, where `$gte` would match one."""
    ends = {end: cut for end, cut in [("min", low), ("max", high)] if cut}
    return {"hint": [("_id", 1)], **ends}


def _shape(collection: "Collection[Document]") -> _Shape:
    if (found := description(collection)) is None:
        raise StoreError(f"The database `{collection.database.name}` has no such collection.")
    if found["type"] != "collection" or "idIndex" not in found:
        return _Shape(False, 0, 1)
    shards = [
        s["storageStats"] for s in collection.aggregate([{"$collStats": {"storageStats": {}}}])
    ]
    return _Shape(True, sum(s["count"] for s in shards), int(sum(s["size"] for s in shards)))


def _keys(documents: Iterable[Iterable[str]]) -> tuple[str, ...]:
    keys = tuple(dict.fromkeys(chain.from_iterable(documents)))
    if len(keys) > MOST_FIELDS:
        raise StoreError(f"Its documents have over {MOST_FIELDS:,} keys. Name some in `fields`.")
    return keys


def _sampled(collection: "Collection[Document]", budget: int) -> tuple[list[Document], int, bool]:
    """Documents in order, their bytes, and whether they are all."""
    shape = _shape(collection)
    starts: list[Document | None] = [None]
    if shape.is_indexed and shape.size > budget:
        starts += _spread_ids(collection)
    documents: list[Document] = []
    read, complete = 0, True
    for done, (low, high) in enumerate(zip(starts, [*starts[1:], None], strict=True)):
        share = read + (budget - read) // (len(starts) - done)
        rows = (share - read) * shape.documents // max(1, shape.size) if shape.is_indexed else 100
        order = _in_order(low, high) if shape.is_indexed else {}
        with collection.find_raw_batches(batch_size=max(2, rows + 1), **order) as found:
            for batch in found:
                documents += decoded(batch, collection)
                if (read := read + len(batch)) > share and found.alive:
                    complete = False
                    break
    return documents, read, complete


def _spread_ids(collection: "Collection[Document]") -> list[Document]:
    """Ids between the first and the last: evenly spaced where they count, or else just the last."""
    from bson import ObjectId

    first, last = (collection.find_one({}, ["_id"], sort=[("_id", way)]) for way in (1, -1))
    if not first or not last or first == last:
        return []
    ends = first["_id"], last["_id"]
    if (types := set(map(type, ends))) not in ({int}, {ObjectId}):
        return [last]
    low, high = (end if type(end) is int else int.from_bytes(end.binary) for end in ends)
    cuts = sorted({low + (high - low) * n // _SAMPLE_SPANS for n in range(_SAMPLE_SPANS)} - {low})
    ids = cuts if types == {int} else [ObjectId(cut.to_bytes(12)) for cut in cuts]
    return [*({"_id": cut} for cut in ids), last]
