"""What a plain run in this process has no use for. `deferred.NAME` imports it."""

from typing import TYPE_CHECKING

from scaldbook.lazy import on_first_use

if TYPE_CHECKING:
    from scaldbook.display.matrix import preview_of
    from scaldbook.display.plan import Plan
    from scaldbook.dsl.handle import JobHandle
    from scaldbook.dsl.iteration import iterate
    from scaldbook.dsl.stream import start_nodes
    from scaldbook.dsl.stream_handle import RayStream
    from scaldbook.runners.outline import outline
    from scaldbook.runners.preview import sample_plan
    from scaldbook.runners.preview.cache import clear as forget_previews
else:
    __getattr__ = on_first_use(__name__, __file__)

__all__ = [
    "JobHandle",
    "Plan",
    "RayStream",
    "forget_previews",
    "iterate",
    "outline",
    "preview_of",
    "sample_plan",
    "start_nodes",
]
