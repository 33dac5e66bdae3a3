"""What to write instead, for a method or a keyword that is guessed from pandas or PySpark."""

import difflib
import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from types import FunctionType
from typing import TYPE_CHECKING, Any, ClassVar

from scaldbook.errors import PlanError

# Each key lists guesses, in lower case and without underscores. The empty key is for any other.
Advice = Mapping[str, str]

FOR_PIPES: Advice = {
    "head show take first display": "preview() for the first rows, or limit(n) for a pipe of them",
    "columns schema": ".fields",
    "dtypes printschema describe info summary": "preview(), which shows each field's type",
    "shape size isempty empty": "count()",
    "select": 'project("a", "b"), or map_to(c=lambda a, b: ...)',
    "selectexpr createorreplacetempview sql": 'sql("SELECT ... FROM t", t=pipe)',
    "where query loc": "filter(lambda a: a > 0)",
    "withcolumn withcolumns assign apply": "map(c=lambda a, b: a * b)",
    "withcolumnrenamed": 'rename(new="old")',
    "astype cast": "map(a=lambda a: int(a)), or the tap's `types`",
    "dropna na": "filter(lambda a: a is not None)",
    "fillna": "map(a=lambda a: 0 if a is None else a)",
    "drop": 'discard("a")',
    "distinct dropduplicates": 'unique(), or unique_by("a") to keep whole rows',
    "sort sortvalues orderby": 'sort_by("a")',
    "nlargest nsmallest tail": 'sort_by("a", reverse=...).limit(n)',
    "valuecounts": 'group_by("a").size()',
    "agg aggregate sum mean min max": 'group_all().aggregate(total=Sum("a"))',
    "annotate cumsum rolling shift rank": 'group_all().sort_by("a").annotate(...)',
    "merge": 'join(other, on="a")',
    "crossjoin": "cross(other)",
    "concat append unionall unionbyname": "union(other), or `+`",
    "explode": 'flatten("a")',
    "melt": "unpivot(fields, name, value)",
    "pivot pivottable": 'group_by("k").pivot(name, value, fields)',
    "persist": "cache()",
    "checkpoint": "snapshot(path)",
    "tocsv toparquet tojson save": 'write(Csv("out.csv")).run(), with the tap of the format',
    "repartition coalesce": 'a sink such as Csv("out.csv") for one file. Partitions are automatic',
    "": 'a field by its name, as in project("price") or filter(lambda price: price > 0)',
}
FOR_GROUPS: Advice = {
    "count": 'size(), or aggregate(n=Count("a"))',
    "agg": 'aggregate(total=Sum("a"))',
    "avg": 'mean("a")',
    "median quantile": 'aggregate(median=Quantile("a", 0.5))',
    "std stddev": 'aggregate(spread=Stdev("a"))',
    "nunique": 'aggregate(kinds=CountDistinct("a"))',
    "head first limit": "take(n)",
    "tail last": 'sort_by("a", reverse=True).take(n)',
    "orderby sortvalues": 'sort_by("a")',
    "transform cumsum rolling shift rank": 'sort_by("a").annotate(total=Running(Sum("b")))',
    "apply applyinpandas": "map_stream(inputs, outputs, fn)",
    "filter having": "aggregate or annotate, and then filter",
    "collect preview show topandas write": "aggregate, size or take first, for a pipe",
}
FOR_TYPED_PIPES: Advice = {
    "reducebykey": "sum_by_key(), or group().reduce(fn)",
    "groupbykey": "group().to_list()",
    "mapvalues join reduce": "group() first, on a pipe of pairs",
    "union": "`+`",
    "todf": 'to_pipe("a", "b")',
    "sortby": "group_all().sort_by(fn).values()",
    "head first take": "limit(n).collect()",
}
_FOR_KEYWORDS: Advice = {
    "ascending descending desc": "reverse=True for descending order",
    "frac": "fraction",
    "randomstate": "seed",
    "suffixes rsuffix": "suffix, which renames the right fields",
    "kind": "shape",
    "sep delimiter": "separator",
    "dtype dtypes schema parsedates": "types",
    "names": "fields",
    "usecols columns": "project(...) after it",
    "nrows": "limit(n) after it",
    "skiprows": "skip_lines",
    "skipfooter": "skip_last",
    "navalues nullvalue": "null_values",
    "thousands": "decimal",
    "quotechar": "quote",
    "mode": 'the tap\'s, as in Csv("out.csv", mode="append")',
    "where": "a function that gives None for the other rows, as in lambda n: n if n > 0 else None",
}


class Guided:
    """A base whose subclasses answer a wrong method or argument with the right one."""

    _advice: ClassVar[Advice] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if not cls.__module__.startswith("scaldbook."):
            return
        for name, method in list(vars(cls).items()):
            if isinstance(method, FunctionType) and (name == "__init__" or name[0] != "_"):
                setattr(cls, name, _explaining(method))

    if not TYPE_CHECKING:  # A type checker would take every name for an attribute.

        def __getattr__(self, name):
            if name.startswith("_") or hasattr(type(self), name):  # A property may have raised.
                return object.__getattribute__(self, name)
            public = (each for each in dir(type(self)) if not each.startswith("_"))
            advice = _instead(name, self._advice, public)
            raise AttributeError(f"{type(self).__name__} has no `{name}`.{advice}")


def _explaining(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(self: object, /, *given: object, **named: object) -> Any:
        try:
            return method(self, *given, **named)
        except TypeError:
            if (mistake := _mistake(method, self, given, named)) is None:
                raise
        raise PlanError(mistake)

    return call


def _mistake(
    method: Callable[..., Any], owner: object, given: Iterable[object], named: Mapping[str, object]
) -> str | None:
    """What is wrong with the arguments, if they do not fit the method."""
    signature = inspect.signature(method)
    try:
        signature.bind(owner, *given, **named)
    except TypeError as mismatch:
        problem = str(mismatch)
    else:
        return None
    called = type(owner).__name__ if method.__name__ == "__init__" else method.__name__
    _, *parameters = signature.parameters.values()
    if unknown := [name for name in named if name not in signature.parameters]:
        advice = _instead(unknown[0], _FOR_KEYWORDS, [each.name for each in parameters])
        problem = f"no argument is called `{unknown[0]}`.{advice}"
    said = f"In `{called}`, {problem.removesuffix('.')}.\n"
    if "given" in signature.parameters:  # It has several forms, which its summary gives.
        return said + (method.__doc__ or "").partition("\n")[0]
    bare = signature.replace(
        parameters=[each.replace(annotation=each.empty) for each in parameters],
        return_annotation=signature.empty,
    )
    return f"{said}Call it as {called}{bare}."


def _instead(guess: str, advice: Advice, known: Iterable[str]) -> str:
    """Advice that is a bare name holds only where that name is known."""
    folded, ours = _folded(guess), {_folded(name): name for name in known}
    advised = [
        text
        for guesses, text in advice.items()
        if folded in guesses.split() and (text in ours.values() or not text.isidentifier())
    ]
    nearest = [ours[name] for name in difflib.get_close_matches(folded, ours, n=1, cutoff=0.75)]
    best = next(iter(advised + nearest), advice.get(""))
    return f" Use {best}." if best else ""


def _folded(name: str) -> str:
    return name.replace("_", "").lower()
