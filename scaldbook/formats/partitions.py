"""`key=value` folders: the fields that they give, and the names for a field's values."""

import contextlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any
from urllib.parse import unquote

import polars as pl

from scaldbook.errors import WriteError
from scaldbook.formats import kinds
from scaldbook.formats.manifest import Manifest
from scaldbook.formats.paths import File
from scaldbook.values.codec import to_values
from scaldbook.values.export import step_to_text
from scaldbook.values.frames import numbered

_NONE = "__HIVE_DEFAULT_PARTITION__"
_ESCAPED = re.compile(rf"""[\x00-\x1f\x7f"#%'*/:=?\\{{\[\]^<>|]|^\.|^_(?={_NONE[1:]}$)""")
_TYPES: dict[str, Callable[[str], object]] = {
    "str": str,
    "int": int,
    "float": float,
    "bool": {"true": True, "false": False}.__getitem__,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
}


@dataclass(frozen=True)
class Keys:
    """The keys of some files' folders. A manifest of ours gives their `types` and their `order`."""

    names: tuple[str, ...]
    types: Mapping[str, str | None]
    order: Sequence[str]

    @staticmethod
    def of(files: Sequence[File]) -> "Keys":
        example = {file.folders: file for file in files if file.folders}
        names = tuple(dict.fromkeys(key for folders in example for key in _texts(folders)))
        written = _manifest_above(next(iter(example.values()))) if example else None
        return Keys(names, written.partition_by, written.fields) if written else Keys(names, {}, ())

    def among(self, own: Sequence[str]) -> tuple[str, ...]:
        """The files' own fields and the keys: as they were written, or else with the keys last."""
        fields = dict.fromkeys((*own, *self.names))
        return tuple(self.order if set(self.order) == fields.keys() else fields)

    def values(
        self, files: Sequence[File], own: Sequence[str]
    ) -> dict[tuple[str, ...], dict[str, Any]]:
        """By `File.folders`. A key that the files also have as a field is read from them."""
        texts = {folders: _texts(folders) for folders in {file.folders for file in files}}
        columns = {
            key: self._column(key, [each.get(key) for each in texts.values()])
            for key in self.names
            if key not in own
        }
        return {
            folders: {key: column[at] for key, column in columns.items()}
            for at, folders in enumerate(texts)
        }

    def _column(self, key: str, texts: list[str | None]) -> list[Any]:
        with contextlib.suppress(KeyError, ValueError):
            convert = _TYPES[self.types.get(key) or ""]
            values = [None if text is None else convert(text) for text in texts]
            if texts == [None if value is None else _text_of(value) for value in values]:
                return values
        # Not all of these folders are ours, or not all of one write.
        text = pl.Series([text or None for text in texts], dtype=pl.String)
        kind = kinds.fitting([kinds.INT, kinds.DATE, kinds.TEXT], text)[0]
        return kind.convert(text if kind == kinds.TEXT else text.str.strip_chars()).to_list()


def _texts(folders: Sequence[str]) -> dict[str, str | None]:
    pairs = (folder.split("=", 1) for folder in folders)
    return {unquote(key): None if value == _NONE else unquote(value) for key, value in pairs}


def fields_written(file: File) -> tuple[str, ...]:
    """The fields that a part of ours holds, as its manifest lists them."""
    found = Manifest.of(file.path.rpartition("/")[0], file.store) or _manifest_above(file)
    return tuple(f for f in found.fields if f not in found.partition_by) if found else ()


def _manifest_above(file: File) -> Manifest | None:
    folder, _, name = file.path.rpartition("/")[0].rpartition("/")
    while "=" in name:
        try:
            if found := Manifest.of(folder, file.store):
                return found
        except OSError:  # The user may read a partition, but not what is above it.
            return None
        folder, _, name = folder.rpartition("/")
    return None


def folder_for(keys: Sequence[str], values: Sequence[object]) -> str:
    """Spelled as Hive and Spark spell it, with a `/` at the end."""
    pairs = zip(keys, values, strict=True)
    return "".join(f"{_escaped(key)}={_spelled(value)}/" for key, value in pairs)


def _spelled(value: object) -> str:
    return _NONE if value is None else _escaped(_text_of(value))


def _text_of(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _escaped(text: str) -> str:
    return _ESCAPED.sub(lambda found: f"%{ord(found[0]):02X}", text)


def by_key(batch: pl.DataFrame, keys: Sequence[str]) -> Iterator[tuple[list[Any], pl.DataFrame]]:
    """Each value of the keys, with its rows in order."""
    columns = numbered("k", map(batch.get_column, keys))
    groups = pl.DataFrame(columns).with_row_index("row").group_by(*columns, maintain_order=True)
    *found, rows = groups.agg("row")
    for at, values in enumerate(zip(*map(to_values, found), strict=True)):
        yield list(values), batch[rows[at]]


def add_types(types: dict[str, str | None], values: Sequence[object]) -> None:
    """A folder's name does not tell `7` from `"7"`, so each key keeps to one type."""
    for (key, known), value in zip(types.items(), values, strict=True):
        name = known if value is None else type(value).__name__
        if name and name not in _TYPES:
            problem = f"holds a {name}, but a folder is named for one of {', '.join(_TYPES)}"
        elif known not in (None, name):
            problem = f"is {known} in some partitions and {name} in others"
        else:
            types[key] = name
            continue
        raise WriteError(f"`{key}` {problem}. Convert it first, as in {step_to_text(key)}.")
