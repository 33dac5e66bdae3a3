"""Connecting to MongoDB, and naming its collections."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from scaldbook.formats.database.address import Address, driver
from scaldbook.formats.database.reporting import StoreError

if TYPE_CHECKING:
    from pymongo.collection import Collection

DRIVER = "pymongo"

Document = dict[str, Any]

_CONNECT_MILLISECONDS = 10_000


@contextlib.contextmanager
def connect(address: Address, name: str, primary: bool = False) -> Iterator["Collection[Document]"]:
    """`primary` overrides the URL's read preference, as a writer must see what it has staged."""
    pymongo = driver(DRIVER, "mongo")
    from bson.errors import BSONError

    from scaldbook.formats.mongo.documents import OPTIONS

    url = address.reveal()
    patience = {"serverSelectionTimeoutMS": _CONNECT_MILLISECONDS}
    try:
        try:
            client = pymongo.MongoClient(url, **({} if "timeoutms" in url.lower() else patience))
        except ValueError as error:
            raise StoreError(str(error)) from None
        with client:
            reads = pymongo.ReadPreference.PRIMARY if primary else None
            yield client.get_default_database(codec_options=OPTIONS, read_preference=reads)[name]
    except (pymongo.errors.PyMongoError, BSONError, UnicodeEncodeError) as error:
        raise StoreError(_message(error)) from None


def _message(error: Exception) -> str:
    """Without the driver's dump of the reply, or of its view of the servers."""
    details = getattr(error, "details", None)
    reply = details if isinstance(details, dict) else {}
    first = next(iter(reply.get("writeErrors") or [reply]))
    return str(first.get("errmsg") or str(error).partition(" (configured timeouts")[0])


def decoded(batch: Any, collection: "Collection[Document]") -> list[Document]:
    """The documents in a raw batch."""
    import bson

    return bson.decode_all(batch, collection.codec_options)


def description(collection: "Collection[Document]") -> Document | None:
    """Its `type` and `options`, if it exists."""
    with collection.database.list_collections(filter={"name": collection.name}) as found:
        return next(map(dict, found), None)


def identities(collection: "Collection[Document]") -> frozenset[str]:
    """It, and what it is a view of. A running server is known by the id of its process."""
    database = collection.database
    server = database.command("hello")["topologyVersion"]["processId"]
    names = [collection.name]
    for name in names:
        options = (description(database[name]) or {}).get("options", {})
        names += filter(None, [options.get("viewOn")])
    return frozenset(f"mongodb {server} {database.name}.{name}" for name in names)
