"""A plan as a list: in text, and in HTML with what the sample showed of each step."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial

from scaldbook.display.captions import Caption, captions_of
from scaldbook.display.cells import spelled
from scaldbook.display.error import ErrorReport
from scaldbook.display.kind import kind_markup, meaning
from scaldbook.display.marks import Mark
from scaldbook.display.markup import Markup, joined, tag
from scaldbook.display.notes import notes_markup
from scaldbook.display.stages import stages_of
from scaldbook.display.table import Table, shown
from scaldbook.display.text import counted, cut, printable
from scaldbook.runners.outline import PlanStep
from scaldbook.runners.skeleton import SkeletonStep
from scaldbook.values.dtypes import type_name

_MOST_FIELDS, _LONGEST_NAME = 60, 40
_MOST_COLUMNS_IN_ALL = 600  # When every step's rows are in the page.
_NOT_KEPT = "A live %%scald cell shows its rows here, and so does plan().with_rows()."


def listing_lines(steps: Sequence[SkeletonStep], marks: Sequence[Mark]) -> Iterator[str]:
    """Stage by stage. A step reads the one above it, unless it names others."""
    stages, captions = stages_of(steps), captions_of(steps)
    order = [position for stage in stages for position in stage]
    numbers = {position: number for number, position in enumerate(order, start=1)}
    digits = len(str(len(order)))
    indent = " " * (digits + 6)
    for stage, positions in enumerate(stages, start=1):
        yield f"stage {stage}"
        for position in positions:
            caption, number = captions[position], numbers[position]
            inputs = [numbers[source] for source in steps[position].inputs]
            reads = "" if inputs in ([], [number - 1]) else f"from {' and '.join(map(str, inputs))}"
            in_full = marks[position].rows or caption.estimate
            said = "; ".join(filter(None, [reads, caption.exchange, caption.rows, in_full]))
            yield f"  {number:>{digits}}. {caption.label}" + (said and f"  [{said}]")
            if caption.remark:
                yield f"{indent}{caption.remark}"
            yield from (f"{indent}warning: {warning}" for warning in caption.warnings)


def listing_markup(steps: Sequence[SkeletonStep], with_rows: bool) -> Markup:
    """Each step unfolds with no script. With one, the graph shows the same on a click."""
    most_fields = max(4, min(_MOST_FIELDS, _MOST_COLUMNS_IN_ALL // len(steps)))
    rows = partial(rows_markup, most_fields=most_fields) if with_rows else _place_for_rows
    items = (
        tag(
            "details",
            tag("summary", tag("code", caption.label)),
            tag("div", _sampled(step, caption, rows), _schema(step)),
            css="sb-item",
            style="margin-left: 16px",
        )
        for step, caption in zip(steps, captions_of(steps), strict=True)
    )
    return tag("details", tag("summary", "Each step's fields and rows"), *items)


def _schema(step: SkeletonStep) -> Markup:
    """Every field, where a table may have scrolled some away. Only a sample gives types."""
    types = {}
    if isinstance(step, PlanStep) and step.rows is not None:
        rows = shown(step.sample.frame)
        types = dict(zip(rows.columns, rows.dtypes, strict=True))
    names, added = list(types or step.fields), set(step.added)
    fields = (
        _field(spelled(name), type_name(types[name]) if types else "", name in added)
        for name in names[:_MOST_FIELDS]
    )
    count = tag("span", tag("small", f"{counted(len(names), 'field')}: "))
    return tag("div", count, *fields, "…" * (len(names) > _MOST_FIELDS), css="sb-schema")


@lru_cache(1024)  # Most steps have the fields of the one before.
def _field(name: str, type: str, is_added: bool) -> Markup:
    return tag(
        "span",
        tag("span", "+", css="sb-plus") if is_added else None,
        cut(name, _LONGEST_NAME),
        type and tag("small", " ", cut(printable(type), _LONGEST_NAME)),
        " ",
        css="sb-added" if is_added else None,
    )


def _sampled(
    step: SkeletonStep, caption: Caption, rows: Callable[[PlanStep], Markup]
) -> Markup | None:
    if not isinstance(step, PlanStep):
        return None
    if step.error:
        return ErrorReport(step.error).markup()
    if step.rows is None:
        return tag("div", "An earlier step failed, so no row came this far.", css="sb-quiet")
    words = f"{meaning(step.sample, counted(step.rows, 'row'))}. Built on line {step.place.line}."
    why = [str(caption.remark)] if caption.remark and caption.remark.why else []
    return joined(
        tag("div", tag("span", kind_markup(step.kind, words)), css="sb-heading"),
        notes_markup([*why, *caption.warnings]),
        rows(step),
    )


def rows_markup(step: PlanStep, most_fields: int = _MOST_FIELDS) -> Markup:
    rows = shown(step.sample.frame)
    return Table(rows, 0, rows.height, step.added, most_fields=most_fields, narrow=True).markup()


def _place_for_rows(_: PlanStep) -> Markup:
    return tag("div", _NOT_KEPT, css="sb-rows sb-quiet")
