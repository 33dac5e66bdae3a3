"""Object stores and HDFS, through `pyarrow.fs`. A URL's keys and options stay out of its path."""

import contextlib
import io
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, unquote

from scaldbook.credentials import Secret, redacted
from scaldbook.errors import PlanError

Item = TypeVar("Item")
Result = TypeVar("Result")

REQUESTS_AT_ONCE = 16

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")
_SCHEMES = {"s3": "s3", "s3a": "s3", "gs": "gs", "gcs": "gs", "hdfs": "hdfs", "viewfs": "viewfs"}
# A "?" is a wildcard, unless a name and "=" follow it.
_PLACE = r"(?P<host>[^/?]*)(?P<key>(?s:.*?))(?P<options>\?[\w.]+=.*)?"
_LOGIN = "(?:(?P<user>[^/:@]*)(?::(?P<password>[^@{}]*))?@)?"
_BUCKET_URL = re.compile(_LOGIN.format("") + _PLACE)  # A secret key may hold a "/".
_CLUSTER_URL = re.compile(_LOGIN.format("/") + _PLACE)
_ADVICE = {
    "NO_SUCH_BUCKET|Bucket .* not found|bucket does not exist": "The bucket does not exist.",
    "INVALID_ACCESS_KEY_ID|SIGNATURE_DOES_NOT_MATCH|UNAUTHENTICATED": "The store refused the keys.",
    "ACCESS_DENIED|PERMISSION_DENIED|Permission denied": (
        "Access is denied: no credentials were found, or they are wrong, or they lack permission."
    ),
    "NETWORK_CONNECTION|UNAVAILABLE": "The store cannot be reached.",
    "libhdfs|libjvm": "HDFS needs Java and Hadoop's client: set HADOOP_HOME and CLASSPATH.",
}


def is_url(path: str) -> bool:
    return bool(_SCHEME.match(path))


@dataclass(frozen=True)
class Store:
    """A bucket or a cluster. Its paths start with `root`, as in `s3://bucket`."""

    root: str
    options: str
    address: str | Secret

    @staticmethod
    def parse(url: str) -> tuple["Store", str]:
        """A URL's store, and its path."""
        given, _, rest = url.partition("://")
        scheme = _SCHEMES.get(given.lower())
        if scheme is None:
            raise PlanError(f"A URL starts with s3://, gs://, hdfs:// or file://, not {given}://.")
        parts = (_BUCKET_URL if scheme in ("s3", "gs") else _CLUSTER_URL).fullmatch(rest)
        assert parts
        user, password, host, key, options = parts.groups("")
        if not host and scheme in ("s3", "gs"):
            raise PlanError(f"The URL names no bucket, as in {scheme}://bucket/folder.")
        login = ":".join(quote(unquote(each), safe="") for each in (user, password) if each)
        address = f"{scheme}://{login + '@' * bool(login)}{host}/{options}"
        is_secret = password or redacted(options) != options
        store = Store(
            f"{scheme}://{host}", redacted(options), Secret(address) if is_secret else address
        )
        return store, "/".join([store.root, *filter(None, key.split("/"))])

    @property
    def has_rename(self) -> bool:
        return self.root.startswith(("hdfs:", "viewfs:"))

    def _key(self, path: str) -> str:
        return (path.removeprefix(self.root) or "/") if self.has_rename else path.split("://", 1)[1]

    def path_of(self, info: Any) -> str:
        return str((self.root if self.has_rename else self.root.split("//")[0] + "//") + info.path)

    @contextlib.contextmanager
    def _asking(self) -> Iterator[Any]:
        """Gives the file system. Whatever goes wrong is an `OSError` that shows no key."""
        import pyarrow as pa

        try:
            yield _file_system(self.address)
        except (OSError, pa.ArrowException) as error:
            said = redacted(str(error)).rstrip(".")
            advice = (text for pattern, text in _ADVICE.items() if re.search(pattern, said))
            cause = next((f"{text[:-1]} ({said})" for text in advice), said)
            raise (type(error) if isinstance(error, OSError) else OSError)(cause) from None

    def info(self, path: str) -> Any:
        with self._asking() as system:
            return system.get_file_info(self._key(path))

    def below(self, path: str, recursive: bool) -> list[Any]:
        """What a folder holds, if there is such a folder."""
        from pyarrow.fs import FileSelector

        with self._asking() as system:
            selector = FileSelector(self._key(path), allow_not_found=True, recursive=recursive)
            infos: list[Any] = system.get_file_info(selector)
        if not infos and self._is_absent():
            raise FileNotFoundError("The bucket does not exist")
        return infos

    def _is_absent(self) -> bool:
        with contextlib.suppress(OSError):  # The user's rights may cover only a part of it.
            return bool(self.info(self.root).type.name == "NotFound")
        return False

    def open(self, path: str) -> Any:
        with self._asking() as system:
            return system.open_input_file(self._key(path))

    def read_at(self, handle: Any, start: int, length: int) -> bytes:
        with self._asking():
            return bytes(handle.read_at(length, start))

    def read(self, path: str) -> bytes | None:
        """A small file's content, if it is there."""
        with contextlib.suppress(FileNotFoundError), self._asking() as system:
            return bytes(system.open_input_stream(self._key(path), compression=None).read())
        return None

    def upload(self, local: Path, path: str) -> None:
        """On an object store the file appears whole, when its last byte has arrived."""
        from pyarrow.fs import LocalFileSystem, copy_files

        with self._asking() as system:
            ends = {"source_filesystem": LocalFileSystem(), "destination_filesystem": system}
            copy_files(str(local), self._key(path), use_threads=False, **ends)

    def place(self, staged: str, path: str) -> None:
        """Make a file that is in the store appear whole under another name."""
        with self._asking() as system:
            if self.has_rename:
                system.create_dir(self._key(path.rpartition("/")[0]))
                system.move(self._key(staged), self._key(path))
            else:
                system.copy_file(self._key(staged), self._key(path))

    def delete(self, path: str) -> None:
        with contextlib.suppress(FileNotFoundError), self._asking() as system:
            system.delete_file(self._key(path))

    def delete_folder(self, path: str) -> None:
        with contextlib.suppress(FileNotFoundError), self._asking() as system:
            system.delete_dir(self._key(path))


@lru_cache(maxsize=32)
def _file_system(address: str | Secret) -> Any:
    from pyarrow.fs import FileSystem

    return FileSystem.from_uri(address.reveal() if isinstance(address, Secret) else address)[0]


class Download(io.RawIOBase):
    """A position of its own in a stored file, whose handle other threads share."""

    def __init__(self, store: Store, handle: Any, size: int) -> None:
        self._store, self._handle, self._size, self._position = store, handle, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readall(self) -> bytes:
        return self._next(self._size)

    def readinto(self, buffer: Any) -> int:
        data = self._next(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _next(self, length: int) -> bytes:
        length = min(length, self._size - self._position)
        data = self._store.read_at(self._handle, self._position, length) if length > 0 else b""
        self._position += len(data)
        return data


def at_once(request: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`map`, for work that mostly waits on a store."""
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        return list(pool.map(request, items))
