"""A widget's messages, heard while a cell keeps the kernel busy.

A kernel queues them behind the running cell. ipykernel 7.4 receives them on a thread of its own,
where it asks the widget's comm which shell should have each: that is where this listens. Another
kernel never asks, and its widgets hear when the cell has ended.
"""

import threading
from collections.abc import Callable
from typing import Any


def overhear(widget: Any, handle: Callable[[Any], None]) -> None:
    """`handle` gets each custom message, on a new thread. The widget still gets it in its turn."""
    route = getattr(widget.comm, "_reply_subshell_for", None)
    if route is None:
        return

    def listen_and_route(data: Any, *more: Any, **named: Any) -> Any:
        if isinstance(data, dict) and data.get("method") == "custom":
            threading.Thread(target=handle, args=(data.get("content"),), daemon=True).start()
        return route(data, *more, **named)

    widget.comm._reply_subshell_for = listen_and_route
