"""The tap that `sum_into` merges results into."""

import os
from dataclasses import replace
from pathlib import Path

from scaldbook.dsl import arguments, swaps, unrun
from scaldbook.dsl.base import with_steps
from scaldbook.dsl.tap import Tap
from scaldbook.errors import PlanError
from scaldbook.formats.base import Sink, Source
from scaldbook.formats.store.tap import StoreSink, StoreSource
from scaldbook.formats.urls import is_url
from scaldbook.plan.fields import hidden
from scaldbook.plan.nodes import Aggregate, Debug, Node, PerRow, Write
from scaldbook.plan.steps import Select
from scaldbook.runners.streams.modes import can_merge


class Store(Tap):
    """A folder of results by key, which `sum_into` adds to. It can be read while it is written.

    >>> for day in ["a b", "b c"]:
    ...     _ = Rows(day.split(), "word").group_by("word").size().sum_into(Store("counts")).run()
    >>> Store("counts").sort_by("word").collect()
    [('a', 1), ('b', 2), ('c', 1)]
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike) or not str(path) or is_url(str(path)):
            raise PlanError(f"A store is a folder on a local disk, not {arguments.shown(path)}.")
        self._folder = Path(path).expanduser().resolve()
        self._label = arguments.label("Store", os.fspath(path))

    def _source(self) -> Source:
        return StoreSource(self._folder, self._label)

    def _sink(self) -> Sink:
        raise PlanError(f"A store merges rows by key: call aggregate(...).sum_into({self._label}).")


def summed_into(node: Node, store: Store, batch: str | None) -> Node:
    if not isinstance(store, Store):
        raise PlanError(
            f'`sum_into` takes a store, as in sum_into(Store("totals")), not {store!r}.'
        )
    if not isinstance(batch, str | None):
        raise PlanError(f"`batch` is a name for this run's input, not {arguments.shown(batch)}.")
    link = node = _without_renaming(node)
    while isinstance(link, Debug | Write):
        link = link.input
    if not isinstance(link, Aggregate):
        raise PlanError(
            "`sum_into` must come right after an aggregate, whose aggregators tell it how to "
            "merge. Put any other step before the aggregate, or after reading the store."
        )
    if not can_merge(link):
        raise PlanError(
            f"The results of `{link.origin.label}` cannot be merged, as it needs each whole group "
            "at once. Use Reduce or Aggregator in place of Fold, and MinBy in place of sort_by."
        )
    stand_in = swaps.swapped(store, "sink")
    sink = StoreSink(store._folder, store._label, batch) if stand_in is store else stand_in._sink()
    origin = arguments.origin("sum_into", arguments.Verbatim(sink.label), batch=batch)
    unrun.declared(sink, origin.place)
    return Write(origin, (node,), sink)


def _without_renaming(node: Node) -> Node:
    """An aggregate whose fields are then renamed, as in SQL, as one that gives those names."""
    names, link = dict(zip(node.fields, node.fields, strict=True)), node
    while isinstance(link, PerRow) and isinstance(step := link.steps[0], Select):
        sources = dict(zip(step.names, step.sources, strict=True))
        names, link = {name: sources[old] for name, old in names.items()}, link.input
    if link is node or not isinstance(link, Aggregate) or not {*link.keys} <= {*names.values()}:
        return node
    keys = {name: old for name, old in names.items() if old in link.keys}
    by_name = {measure.name: measure for measure in link.measures}
    inputs = {hidden(f"input {m.input}"): m.input for m in link.measures if m.input is not None}
    measures = tuple(
        replace(measure, name=name, input=measure.input and hidden(f"input {measure.input}"))
        for name, old in names.items()
        if (measure := by_name.get(old))
    )
    select = Select(link.origin, (*keys, *inputs), (*keys.values(), *inputs.values()))
    rows = with_steps(link.input, select)
    return node if link.order else Aggregate(link.origin, (rows,), tuple(keys), measures)
