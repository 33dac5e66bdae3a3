"""What the user says about a delimited file. None leaves it to the file."""

from dataclasses import dataclass

from scaldbook.errors import PlanError
from scaldbook.formats import kinds

SEPARATORS = ",;\t|"

_SKIPS = ("skip_lines", "skip_first", "skip_last")


@dataclass(frozen=True)
class Options:
    fields: tuple[str, ...] | None = None
    header: bool | None = None
    separator: str | None = None
    types: tuple[tuple[str, object], ...] = ()
    encoding: str = "utf-8"
    decimal: str | None = None
    quote: str | None = '"'
    skip_lines: int | None = None
    skip_first: int | None = None
    skip_last: int | None = None
    empty_rows: str | None = None
    null_values: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name, mark in (("separator", self.separator), ("quote", self.quote)):
            if mark is not None and not _is_mark(mark):
                raise PlanError(f"`{name}` must be one ASCII mark, such as '|', not {mark!r}.")
        if self.quote and self.quote in (self.separator or SEPARATORS):
            raise PlanError("`quote` and `separator` must differ.")
        if self.header not in (None, True, False) or type(self.header) is int:
            raise PlanError(f"`header` must be True or False, not {self.header!r}.")
        if self.decimal not in (None, ".", ","):
            raise PlanError(f'`decimal` must be "." or ",", not {self.decimal!r}.')
        for name in _SKIPS:
            if (count := getattr(self, name)) is not None and (type(count) is not int or count < 0):
                raise PlanError(f"`{name}` must be 0 or more, not {count!r}.")
        if self.empty_rows not in (None, "skip", "keep"):
            raise PlanError(f'`empty_rows` must be "skip" or "keep", not {self.empty_rows!r}.')
        if not all(isinstance(text, str) for text in self.null_values):
            raise PlanError('`null_values` must be text, as in null_values=["NA"].')
        for field, wanted in self.types:
            if not kinds.declared(wanted, "."):
                raise PlanError(
                    f"The type of `{field}` must be str, int, float, bool, Decimal, date or "
                    f'datetime, without quotes, or a format such as "%d/%m/%Y", not {wanted!r}.'
                )

    def check_writable(self) -> None:
        given = [name for name in ("decimal", "null_values", *_SKIPS) if getattr(self, name)]
        given += ["quote"] * (self.quote != '"') + ["empty_rows"] * (self.empty_rows == "skip")
        if given:
            raise PlanError(f"`{given[0]}` is for reading.")

    @property
    def has_header(self) -> bool:
        return self.fields is None if self.header is None else self.header

    def decimals(self, separator: str) -> str:
        """The decimal marks to allow for, along with their marks between thousands."""
        return self.decimal or (".," if separator == ";" else "")


def _is_mark(mark: object) -> bool:
    is_byte = isinstance(mark, str) and len(mark) == 1 and mark.isascii()
    return is_byte and not str(mark).isalnum() and mark not in ("\r", "\n")
