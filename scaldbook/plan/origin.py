"""Where a part of a plan came from."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from scaldbook.errors import Place, StepError
from scaldbook.plan.fields import shown_names


@dataclass(frozen=True, eq=False)
class Origin:
    """One call of a verb. Every node and step that the call made shares this object."""

    verb: str
    label: str
    place: Place = field(default_factory=Place.of_caller)

    @contextmanager
    def comparing(self) -> Iterator[None]:
        """Values that Python cannot hash or order fail this step."""
        try:
            yield
        except (TypeError, ValueError) as error:
            raise self.failure({}, error) from error

    def failure(self, row: Mapping[str, Any], cause: BaseException) -> StepError:
        shown = {name: row[field] for field, name in shown_names(row).items()}
        return StepError(self.label, self.place, shown, cause)
