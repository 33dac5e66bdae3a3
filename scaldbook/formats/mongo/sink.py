"""Writing a collection. Tasks insert into a staging collection, and the server moves the rows.

A staged document is `{_id, attempt, row}`. The one whose `_id` is "run" says when the run was last
alive, and which attempts it is appending, so that another run can clear up after it.
"""

import contextlib
import secrets
import threading
import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import TYPE_CHECKING, Any

import polars as pl

from scaldbook.errors import WriteError
from scaldbook.formats.base import Effect, Sink, Source, Write
from scaldbook.formats.database.address import Address
from scaldbook.formats.database.reporting import StoreError, writing
from scaldbook.formats.database.sink import effect_of, refuse_existing
from scaldbook.formats.files import digest
from scaldbook.formats.frames import select
from scaldbook.formats.mongo.server import (
    DRIVER,
    Document,
    connect,
    decoded,
    description,
    identities,
)
from scaldbook.formats.mongo.source import MongoSource
from scaldbook.values.frames import sliced

if TYPE_CHECKING:
    from pymongo.collection import Collection

_BEAT_SECONDS = 10
_DEAD_AFTER_SECONDS = 60
_BATCH_ROWS = 2**14
_TRANSACTION_ROWS = 100_000
_TRANSACTION_BYTES = 2**25
_NAMESPACE_EXISTS = 48
_RUN = {"_id": "run"}
_ALIVE = {"$currentDate": {"alive": True}}


class MongoSink(Sink):
    imports = (DRIVER,)

    def __init__(
        self, label: str, address: Address, name: str, fields: tuple[str, ...] | None, mode: str
    ) -> None:
        self.label, self.address, self.name = label, address, name
        self.fields, self.mode = fields, mode
        self.token = digest(address.token, name, fields, mode)

    def source(self) -> Source:
        return MongoSource(self.label, self.address, self.name, self.fields)

    @contextlib.contextmanager
    def target(self) -> Iterator["Collection[Document]"]:
        with writing(self.label), connect(self.address, self.name, primary=True) as collection:
            yield collection

    def tables(self) -> frozenset[str]:
        with self.target() as collection:
            return identities(collection)

    def effect(self) -> Effect:
        with self.target() as collection:
            return effect_of(self.mode, description(collection) is not None)

    def exists(self, collection: "Collection[Document]") -> bool:
        """Raises if it may not be written."""
        if found := description(collection):
            refuse_existing(self.mode)
            if found["type"] != "collection" or found["options"].get("capped"):
                raise StoreError(
                    "Only a plain collection can be written, and not a view or the like."
                )
        return found is not None

    def begin(self, fields: tuple[str, ...]) -> Write:
        with self.target() as collection:
            if missing := [name for name in self.fields or () if name not in fields]:
                raise StoreError(
                    f"`fields` has `{missing[0]}`, but the pipe has {', '.join(fields)}."
                )
            if not fields:
                raise StoreError("The pipe has no fields.")
            self.exists(collection)
            prefix = f"_scaldbook_{digest(self.name)[:12]}_"
            _clear_dead_runs(collection, prefix)
            stage = collection.database[prefix + secrets.token_hex(8)]
            stage.update_one(_RUN, _ALIVE, upsert=True)
        # An ObjectId is 4 bytes of time and 8 others. Here 3 of those count parts, and 4 rows.
        first_id = int(time.time()) << 64 | secrets.randbits(63)
        write = _MongoWrite(self, self.fields or fields, stage.name, first_id, threading.Event())
        threading.Thread(target=write.keep_alive, name="scaldbook-lease", daemon=True).start()
        return write


def _clear_dead_runs(target: "Collection[Document]", prefix: str) -> None:
    database = target.database
    age = {"$subtract": ["$$NOW", "$alive"]}
    alive = _RUN | {"failed": None, "$expr": {"$lt": [age, 1000 * _DEAD_AFTER_SECONDS]}}
    for name in database.list_collection_names(filter={"name": {"$regex": f"^{prefix}[^.]*$"}}):
        if not database[name].find_one(alive) and (undone := _clear(database[name], target)):
            warnings.warn(
                f"An earlier append to `{target.name}` did not finish. "
                f"The {undone:,} documents that it had added are deleted.",
                stacklevel=1,
            )


def _clear(stage: "Collection[Document]", target: "Collection[Document]") -> int:
    """Drops a stage, and gives how many documents it took back out of the target.

    An append stays only if it is whole, and its job has not reported that it failed.
    """
    run, undone = stage.find_one(_RUN) or {}, 0
    if appending := run.get("appending"):
        own: list[Any] = [
            {"$currentOp": {"localOps": True}},
            {"$match": {"command.comment": stage.name}},
        ]
        if list(stage.database.client.admin.aggregate(own)):  # The server goes on with no client.
            return 0
        present = _present(appending["attempts"], target)
        distinct = [*present, {"$group": {"_id": "$same._id"}}]
        if run.get("failed") or _count(stage, distinct) < appending["rows"]:
            unchanged = {"$match": {"$expr": {"$eq": ["$row", "$same"]}}}
            ids = [*present, unchanged, {"$project": {"row._id": True}}]
            for batch in stage.aggregate_raw_batches(ids, batchSize=_BATCH_ROWS):
                added = [each["row"]["_id"] for each in decoded(batch, target)]
                undone += target.delete_many({"_id": {"$in": added}}).deleted_count
    stage["rows"].drop()
    stage.drop()
    return undone


def _create(
    stage: "Collection[Document]", rows: list[Document], target: "Collection[Document]"
) -> bool:
    """Unless another writer has just made it, whose documents an `$out` there would replace."""
    from pymongo.errors import OperationFailure

    stage.aggregate([*rows, {"$out": stage["rows"].name}])
    try:
        stage["rows"].rename(target.name)
    except OperationFailure as error:
        if error.code != _NAMESPACE_EXISTS:
            raise
        return False
    return True


def _staged_by(attempts: Sequence[int]) -> Document:
    return {"$match": {"attempt": {"$in": attempts}}}


def _present(attempts: Sequence[int], target: "Collection[Document]") -> list[Document]:
    """The staged documents whose row's `_id` the target has, with its document as `same`."""
    same_id = {"from": target.name, "localField": "row._id", "foreignField": "_id", "as": "same"}
    return [_staged_by(attempts), {"$lookup": same_id}, {"$unwind": "$same"}]


def _count(stage: "Collection[Document]", steps: list[Document]) -> int:
    return sum(found["rows"] for found in stage.aggregate([*steps, {"$count": "rows"}]))


def _fits_a_transaction(stage: "Collection[Document]", rows: int) -> bool:
    """A lone server has none. Others end one after a minute, and hold all of it in memory."""
    if not 0 < rows <= _TRANSACTION_ROWS or "setName" not in stage.database.command("hello"):
        return False
    (size,) = stage.aggregate([{"$group": {"_id": 0, "bytes": {"$sum": {"$bsonSize": "$$ROOT"}}}}])
    return bool(size["bytes"] <= _TRANSACTION_BYTES)


def _insert_at_once(
    stage: "Collection[Document]", rows: list[Document], target: "Collection[Document]"
) -> None:
    from bson import CodecOptions
    from bson.raw_bson import RawBSONDocument

    documents = list(stage.with_options(CodecOptions(RawBSONDocument)).aggregate(rows))
    with target.database.client.start_session() as session:
        session.with_transaction(lambda _: target.insert_many(documents, session=session))


@dataclass
class _MongoWrite(Write):
    sink: MongoSink
    fields: tuple[str, ...]
    stage: str
    first_id: int
    ended: threading.Event | None = field(repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"ended": None}

    def keep_alive(self) -> None:
        while self.ended and not self.ended.wait(_BEAT_SECONDS):
            with contextlib.suppress(StoreError), connect(self.sink.address, self.stage) as stage:
                stage.update_one(_RUN, _ALIVE)

    def write_part(self, index: int, batches: Iterable[pl.DataFrame]) -> tuple[int, int]:
        """Gives the attempt's number and its rows. A new `_id` sorts in the pipe's order."""
        with writing(self.sink.label), connect(self.sink.address, self.stage) as stage:
            from bson import ObjectId

            from scaldbook.formats.mongo.documents import as_documents

            attempt, written = secrets.randbits(62), 0
            fields = list(dict.fromkeys(["_id", *self.fields]))  # The server puts it first too.
            ids = count(self.first_id + (index << 32))
            for batch in batches:
                for frame in sliced(select(batch, fields), _BATCH_ROWS):
                    rows = as_documents(frame)
                    for row in rows:
                        if row["_id"] is None:
                            row["_id"] = ObjectId(next(ids).to_bytes(12))
                    staged = [
                        {"_id": attempt + at, "attempt": attempt, "row": row}
                        for at, row in enumerate(rows, written)
                    ]
                    if staged:
                        stage.insert_many(staged)
                    written += len(staged)
        return attempt, written

    def commit(self, receipts: Sequence[Any]) -> None:
        attempts, total = [attempt for attempt, _ in receipts], sum(rows for _, rows in receipts)
        try:
            with self.sink.target() as target:
                stage = target.database[self.stage]
                if _count(stage, [_staged_by(attempts)]) != total:
                    raise StoreError("Its staged rows were removed while the job ran.")
                rows = [_staged_by(attempts), {"$replaceWith": "$row"}]
                exists = self.sink.exists(target)
                if self.sink.mode == "replace":
                    stage.aggregate([*rows, {"$out": target.name}])
                    return
                if not exists and _create(stage, rows, target):
                    return
                refuse_existing(self.sink.mode)
                if clashes := "_id" in self.fields and _count(stage, _present(attempts, target)):
                    raise StoreError(f"It already has the `_id` of {clashes:,} of the rows.")
                if _fits_a_transaction(stage, total):
                    _insert_at_once(stage, rows, target)
                    return
                appending = {"attempts": attempts, "rows": total}
                stage.update_one(_RUN, {"$set": {"appending": appending}})
                merge = {"$merge": {"into": target.name, "whenMatched": "fail"}}
                stage.aggregate([*rows, merge], comment=stage.name)
                stage.delete_one(_RUN)
        finally:
            self.abort()

    def abort(self) -> None:
        if self.ended:
            self.ended.set()
        # Failing this, a later run clears it.
        with contextlib.suppress(WriteError), self.sink.target() as target:
            (stage := target.database[self.stage]).update_one(_RUN, {"$set": {"failed": True}})
            _clear(stage, target)
