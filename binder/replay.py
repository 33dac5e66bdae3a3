"""Does what a visitor to Binder does, and fails if that takes more memory than Binder gives.

    binder/start python binder/replay.py

It starts JupyterLab, runs every tutorial in a kernel that stays open, and adds up the proportional
set size of the server, the kernels and Ray. That covers the object store and library code too.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
from jupyter_client.blocking import BlockingKernelClient

LIMIT = 0.9 * 2 * 2**30  # Ray starts to kill workers at 95% of a container's memory.
TUTORIALS = ["tutorial.ipynb", "joins-and-traps.ipynb", "to-the-cluster.ipynb"]
PATIENCE = 300


class Meter(threading.Thread):
    """Watches every other process that has our SCALDBOOK_HOME. `peak` is by kind of process."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.peak = Counter()

    def run(self) -> None:
        while True:
            now = Counter()
            for process in psutil.process_iter(["environ", "cmdline"]):
                home = (process.info["environ"] or {}).get("SCALDBOOK_HOME")
                if home == os.environ["SCALDBOOK_HOME"] and process.pid != os.getpid():
                    with suppress(psutil.Error):
                        now[kind(process.info["cmdline"] or [])] += process.memory_full_info().pss
            self.peak = max(self.peak, now, key=Counter.total)
            time.sleep(0.25)


def kind(command: list[str]) -> str:
    kinds = {"jupyterlab": "JupyterLab", "ipykernel_launcher": "kernels", "run": "scaldbook run"}
    return next((kinds[word] for word in command if word in kinds), "Ray")


def visit(server: dict, runtime: Path, name: str) -> None:
    body = json.dumps({"name": "scaldbook", "path": "examples"}).encode()
    headers = {"Authorization": f"token {server['token']}"}
    request = urllib.request.Request(f"{server['url']}api/kernels", body, headers)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
        kernel = BlockingKernelClient()
        kernel.load_connection_file(str(runtime / f"kernel-{json.load(answer)['id']}.json"))
    kernel.start_channels(iopub=False, stdin=False, hb=False, control=False)
    for cell in json.loads(Path("examples", name).read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            source = "".join(cell["source"])
            reply = kernel.execute(source, stop_on_error=False, reply=True, timeout=PATIENCE)[
                "content"
            ]
            fails = "raises-exception" in cell["metadata"].get("tags", ())
            if (reply["status"] == "error") != fails:
                sys.exit(f"{name}, cell {cell['id']}: {reply.get('evalue', 'it did not fail')}")
    kernel.stop_channels()


def started(lab: psutil.Popen, runtime: Path, log: Path) -> dict:
    """The server's record, once it listens."""
    deadline = time.monotonic() + PATIENCE
    while lab.poll() is None and time.monotonic() < deadline:
        listens = any(each.status == psutil.CONN_LISTEN for each in lab.net_connections())
        if listens and "is running at" in log.read_text():
            return json.loads((runtime / f"jpserver-{lab.pid}.json").read_bytes())
        time.sleep(0.1)
    sys.exit(f"JupyterLab did not start.\n{log.read_text()}")


def main(scratch: Path) -> None:
    runtime, log = scratch / "runtime", scratch / "lab.log"
    os.environ.update(SCALDBOOK_HOME=str(scratch / "home"), JUPYTER_RUNTIME_DIR=str(runtime))
    (meter := Meter()).start()
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--ip=127.0.0.1", "--allow-root"]
    command.append("--LabApp.extension_manager=readonly")  # The default one asks PyPI.
    with log.open("w") as output, psutil.Popen(command, stderr=output) as lab:
        try:
            server = started(lab, runtime, log)
            for name in TUTORIALS:
                visit(server, runtime, name)
        finally:
            peak = meter.peak
            lab.terminate()
            subprocess.run([sys.executable, "-c", "import scaldbook; scaldbook.shutdown()"])
    for name, size in [*peak.most_common(), ("in all", peak.total()), ("allowed", LIMIT)]:
        print(f"{name:<16}{size / 2**20:>6,.0f} MiB")
    if not {"JupyterLab", "kernels", "Ray"} <= peak.keys():
        sys.exit("The measure missed a part.")
    if peak.total() > LIMIT:
        sys.exit("That does not fit Binder.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
