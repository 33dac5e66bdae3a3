"""What a job needs of a cluster's nodes. Each need says what is wrong on the node that asks."""

import contextlib
import hashlib
import importlib
import json
import os
import pickle
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from scaldbook.errors import ScaldbookError
from scaldbook.formats.base import Request, Source
from scaldbook.formats.feed import Feed
from scaldbook.formats.file_sink import FileSink
from scaldbook.formats.remote_staging import RemoteStage
from scaldbook.runners.ray.remote import start

_ELSEWHERE = "a URL such as s3://, or a disk that every node mounts"


class Need(ABC):
    @abstractmethod
    def problems(self) -> Iterator[str]: ...

    @contextlib.contextmanager
    def checking(self) -> Iterator[None]:
        """What the driver does before the nodes are asked, and afterwards."""
        yield


@dataclass(frozen=True)
class Requirements(Need):
    pins: dict[str, str]

    def problems(self) -> Iterator[str]:
        return iter(start.unmet(self.pins))


@dataclass(frozen=True)
class Import(Need):
    module: str
    step: str
    pins: list[str]

    def problems(self) -> Iterator[str]:
        try:
            importlib.import_module(self.module)
        except Exception as error:
            option = json.dumps({"pip": self.pins})
            fix = f", or pass runtime_env={option} to connect()" if self.pins else ""
            install = f" Install it on every node{fix}." if isinstance(error, ImportError) else ""
            yield f"`{self.step}` needs `{self.module}`: {type(error).__name__}: {error}.{install}"


@dataclass(frozen=True)
class Readable(Need):
    """One file of an input that is too large to ship, as the submitter saw it."""

    label: str
    file: str
    size: int
    opening: str
    why_not_shipped: str

    @staticmethod
    def opening_of(file: str, size: int) -> str:
        """A log on a shared disk may grow, but it starts as it did."""
        with Path(file).open("rb") as stream:
            return hashlib.sha256(stream.read(min(size, 2**16))).hexdigest()

    def problems(self) -> Iterator[str]:
        try:
            opening = self.opening_of(self.file, self.size)
            if opening == self.opening and Path(self.file).stat().st_size >= self.size:
                return
            found = "is another file than yours"
        except OSError as error:
            found = f"cannot be read ({error.strerror})"
        yield f"{self.label} {self.why_not_shipped}, and {self.file} {found}. Use {_ELSEWHERE}."


@dataclass(frozen=True)
class Present(Need):
    """A folder that a stream watches. It may have no file yet to know it by."""

    label: str
    folder: str

    def problems(self) -> Iterator[str]:
        if not Path(self.folder).exists():
            yield f"{self.label} is read in place: {self.folder} is not there. Use {_ELSEWHERE}."


@dataclass(frozen=True)
class Reachable(Need):
    """An input in a store or on a server. It is pickled, as a node may lack its modules."""

    label: str
    source: bytes

    def problems(self) -> Iterator[str]:
        try:
            source: Source = pickle.loads(self.source)
            if source.paths:
                source.version()  # Sizes may take a request a file.
            elif isinstance(source, Feed):
                source.open(Request(source.fields), {}).close()
            else:
                source.size()
        except ImportError:  # Another need names it.
            return
        except ScaldbookError as error:
            yield f"{self.label} cannot be read: {error}"


@dataclass(frozen=True)
class Uploadable(Need):
    """A sink in a store. A head often has rights there that its workers lack."""

    sink: FileSink

    def problems(self) -> Iterator[str]:
        path, store = self.sink.entry[:2]
        assert store
        stage = RemoteStage(path, store, is_folder=not self.sink.is_one_file)
        try:
            with stage.scratch() as folder:
                (folder / "trial").touch()
                store.delete(stage.keep(folder / "trial").path)
        except OSError as error:
            cause = re.sub(r"(?s) \(.*", "", str(error))  # The store's own words name the trial.
            yield f"{self.sink.label} cannot be written: {cause}."


@dataclass(frozen=True)
class Writable(Need):
    """A sink on a disk. A node shares that disk if it sees a marker that another machine made.

    The submitter makes the marker, unless the sink is in a folder that is `shared` by the nodes.
    """

    label: str
    path: str
    marker: str
    shared: str | None = None

    def folder(self) -> Path:
        """The nearest folder above the sink that exists on this machine."""
        return next(filter(Path.is_dir, self._above()))

    def mark(self) -> Path:
        (self.folder() / self.marker).touch()
        return self.folder() / self.marker

    @contextlib.contextmanager
    def checking(self) -> Iterator[None]:
        with contextlib.suppress(OSError):  # Each node will say that it cannot write.
            if self.shared and Path(self.shared).is_dir():
                self.mark()
        try:
            yield
        finally:
            for marker in self._markers():
                with contextlib.suppress(OSError):
                    marker.unlink()

    def problems(self) -> Iterator[str]:
        if self.shared and not Path(self.shared).is_dir():
            yield f"{self.label} is in the shared folder {self.shared}, which is not there."
        elif (self.shared or self._markers()) and not os.access(self.folder(), os.W_OK | os.X_OK):
            yield f"{self.label} cannot be written, as {self.folder()} is read-only to Ray's user."
        elif self.shared and not self._markers():
            yield f"{self.label} is in {self.shared}, where the head has another disk."
        elif not self._markers():
            yield (
                f"{self.label} is on your machine's disk, which the cluster does not share. "
                f"Write to {_ELSEWHERE} (name it in connect(shared=...) if you do not mount it), "
                "or leave out the sink and call to_pandas() on the job."
            )

    def _above(self) -> list[Path]:
        return list(Path(os.path.realpath(self.path)).parents)

    def _markers(self) -> list[Path]:
        places = (folder / self.marker for folder in self._above())
        return [place for place in places if os.path.exists(place)]  # noqa: PTH110 - never raises.
