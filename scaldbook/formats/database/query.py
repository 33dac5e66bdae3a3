"""A user's SELECT, and the values of its `:name` parameters, which never become SQL."""

import re
from collections.abc import Callable, Mapping, Set
from typing import Any, NamedTuple

from scaldbook.errors import PlanError
from scaldbook.formats.database.kinds import Kind, staged
from scaldbook.formats.database.reporting import StoreError
from scaldbook.values.codec import to_column, to_values

_TOKEN = re.compile(
    r"""(?<!\w)[eE]'(?:[^'\\]|\\.|'')*' | '[^']*' | "[^"]*" | `[^`]*`
    | (?<![\w$])(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)
    | --[^\n]* | /\*.*?\*/
    | (?P<among>\b(?i:(?P<negated>NOT\s+)?IN)\s*(?P<open>\()?\s*)?
      (?<![\w:')\]]):(?P<name>[^\W\d]\w*+)(?(open)\s*\))
    | (?P<end>;)(?=(?:\s|--[^\n]*+|(?>/\*.*?\*/))*+\Z)""",
    re.VERBOSE | re.DOTALL,
)
"""Text in quotes or in a comment holds no parameter, and nor does `a::int` or `a[1:n]`."""


class Param(NamedTuple):
    """`value` is as a sink would stage it."""

    place: int
    name: str
    kind: Kind
    value: Any
    is_list: bool


class Query(NamedTuple):
    text: str
    params: tuple[Param, ...]

    @classmethod
    def of(cls, text: str, params: Mapping[str, object] | None) -> "Query":
        if not isinstance(params, Mapping | None):
            raise PlanError('`params` is a dict, as in "... WHERE id = :id", params={"id": 7}.')
        used = {found["name"] for found in _TOKEN.finditer(text)} - {None}
        if unused := [name for name in params or () if name not in used]:
            raise PlanError(f"`params` has `{unused[0]}`, but the query has no :{unused[0]}.")
        if missing := sorted(used.difference(params or ())):
            raise PlanError(f"The query has :{missing[0]}, but `params` has no `{missing[0]}`.")
        return cls(text, tuple(_param(at, *item) for at, item in enumerate((params or {}).items())))

    def subquery(self, fetch: Callable[[Param], str], among: str, not_among: str) -> str:
        """`fetch` gives the SQL that reads a parameter. The others stand for `IN (:list)`."""
        params = {param.name: param for param in self.params}

        def replaced(token: re.Match[str]) -> str:
            if (param := params.get(token["name"])) is None:
                return "" if token["end"] else token[0]
            if token["among"] and param.is_list:
                return (not_among if token["negated"] else among).format(fetch(param))
            return token[0].replace(f":{param.name}", fetch(param))

        return f"({_TOKEN.sub(replaced, self.text).strip()}\n)"  # The break ends any comment.


def _param(place: int, name: str, value: object) -> Param:
    value = list(value) if isinstance(value, tuple | range | Set) else value
    try:
        kind, column = staged(to_column([value]), name)
    except StoreError:
        raise PlanError(f"No SQL type fits :{name}, a {type(value).__name__} like this.") from None
    is_list = isinstance(value, list) or kind.endswith("[]")
    return Param(place, name, kind, to_values(column)[0], is_list)
