"""A real kernel, and as much of a front end as the panel needs."""

import contextlib
import re
import sys
from dataclasses import dataclass, field

from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpec

PATIENCE = 120
WIDGET = "application/vnd.jupyter.widget-view+json"


@dataclass
class Executed:
    """What a cell has shown so far."""

    outputs: list = field(default_factory=list)
    printed: str = ""
    error: dict | None = None
    has_ended: bool = False

    @property
    def texts(self):
        return [output["data"]["text/plain"] for output in self.outputs]

    @property
    def traceback(self):
        return plain("\n".join(self.error["traceback"]))


def plain(text):
    return re.sub(r"\x1b\[[0-9;]*m", "", text)


@contextlib.contextmanager
def running(folder):
    manager = KernelManager(connection_file=str(folder / "kernel.json"))
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    manager._kernel_spec = KernelSpec(argv=[*command, f"--ipython-dir={folder}"])
    manager.start_kernel(cwd=str(folder))
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(PATIENCE)
        yield Kernel(manager, client)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


class Kernel:
    def __init__(self, manager, client):
        self.interrupt, self._client = manager.interrupt_kernel, client
        self._cells, self._widgets = {}, {}

    def start(self, code, cell_id=None):
        content = {"code": code, "silent": False, "allow_stdin": True, "stop_on_error": False}
        message = self._client.session.msg("execute_request", content, metadata={"cellId": cell_id})
        self._client.shell_channel.send(message)
        return self._cells.setdefault(message["header"]["msg_id"], Executed())

    def run(self, code, fails=False, cell_id=None, typing=()):
        """`typing` answers its prompts."""
        cell = self.start(code, cell_id)
        for line in typing:
            self._client.get_stdin_msg(timeout=PATIENCE)
            self._client.input(line)
        self.until(lambda: cell.has_ended)
        assert fails == bool(cell.error), cell.error and cell.traceback
        return cell

    def debug(self, *commands):
        """What `%debug` prints for them."""
        return plain(self.run("%debug", typing=[*commands, "quit"]).printed)

    def ask(self, request, text):
        """The reply to "complete" or "inspect", with the cursor at the `|`."""
        call = getattr(self._client, request)
        return call(text.replace("|", ""), text.index("|"), reply=True, timeout=PATIENCE)["content"]

    def panel(self, cell):
        """The traits of the cell's last widget, which stay up to date."""
        self.until(lambda: any(WIDGET in output["data"] for output in cell.outputs))
        return self._widgets[cell.outputs[-1]["data"][WIDGET]["model_id"]]

    def click(self, panel, ask, number=None):
        data = {"method": "custom", "content": {"ask": ask, "number": number}}
        content = {"comm_id": panel["comm_id"], "data": data}
        self._client.shell_channel.send(self._client.session.msg("comm_msg", content))

    def until_state(self, panel, state):
        self.until(lambda: panel["run"]["state"] == state)

    def until(self, condition):
        while not condition():
            self._take(self._client.get_iopub_msg(timeout=PATIENCE))

    def _take(self, message):
        content = message["content"]
        cell = self._cells.get(message["parent_header"].get("msg_id"), Executed())
        match message["msg_type"]:
            case "status":
                cell.has_ended = content["execution_state"] == "idle"
            case "stream":
                cell.printed += content["text"]
            case "error":
                cell.error = content
            case "display_data" | "execute_result":
                cell.outputs.append(content)
            case "update_display_data":
                for output in (each for cell in self._cells.values() for each in cell.outputs):
                    if output.get("transient") == content["transient"]:
                        output.update(content)
            case "comm_open" | "comm_msg":
                state = self._widgets.setdefault(content["comm_id"], {})
                state.update(content["data"].get("state", {}), comm_id=content["comm_id"])
            case "comm_close":
                self._widgets[content["comm_id"]]["is_closed"] = True
