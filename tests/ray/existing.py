"""A cluster as a user would start it, a head and a worker, on machines that share no disk.

This file is also the program that runs them, inside namespaces of their own. They have a network
with no way out, and are reached through one forwarded port. Under `root`:

    nfs         is mounted by both nodes and by the user
    between     is mounted by both nodes
    own         is another disk on each node
    NODE-ray    is what that node has as its Ray folder
    outage      drops every connection while it exists
"""

import contextlib
import os
import secrets
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

HEAD, WORKER = "10.0.0.1", "10.0.0.2"
_CHECKOUT = Path(__file__).parents[2]
_UNSHARE = ["unshare", "--map-root-user", "--net", "--mount", "--pid", "--mount-proc"]


def is_possible():
    programs = all(map(shutil.which, ["unshare", "ip"]))
    return programs and not subprocess.run([*_UNSHARE, "--fork", "true"]).returncode


class ExistingCluster:
    def __init__(self, *hidden):
        self.root = Path(tempfile.mkdtemp(prefix="sb-", dir="/tmp"))  # Short, for Ray's sockets.
        for name in ("nfs", "between", "own", "ray", "head-ray", "worker-ray", "home"):
            (self.root / name).mkdir()
        # Without this file, a head asks the metadata addresses which cloud it is on.
        (self.root / "home/ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        self.token = secrets.token_hex(16)
        variables = {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": str(self.root / "home"),
            "CLUSTERS_OWN": "kept",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": self.token,
            "RAY_raylet_start_wait_time_s": "120",  # For a busy machine.
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "disabled",
        }
        hidden = [*hidden, *(_CHECKOUT / name for name in ("scaldbook", "tests", "sample_data"))]
        with socket.create_server(("127.0.0.1", 0)) as port:
            self.address = f"http://127.0.0.1:{port.getsockname()[1]}"
            arguments = map(str, [self.root, port.fileno(), *hidden])
            self.process = subprocess.Popen(
                [*_UNSHARE, "--kill-child", sys.executable, "-P", __file__, *arguments],
                env=variables,
                cwd=self.root / "home",
                pass_fds=[port.fileno()],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
        with self.process.stdout as said:
            if said.readline() != b"up\n":
                log = (self.root / "start.log").read_text()
                self.remove()
                raise RuntimeError(f"The cluster did not start:\n{log[-1500:]}")

    @contextlib.contextmanager
    def outage(self):
        (self.root / "outage").touch()
        try:
            yield
        finally:
            (self.root / "outage").unlink()

    def stop(self):
        self.process.stdin.close()
        self.process.wait()

    def remove(self):
        self.stop()
        shutil.rmtree(self.root)


def _start_node(root, name, *options):
    common = ["--object-store-memory=200000000", "--num-gpus=0", "--disable-usage-stats"]
    commands = [
        ["mount", "--bind", f"{root}/{name}-ray", f"{root}/ray"],
        ["mount", "-t", "tmpfs", "own", f"{root}/own"],
        ["ray", "start", *options, *common],
    ]
    script = " && ".join(map(shlex.join, commands))
    with (root / "start.log").open("a") as log:
        subprocess.run(
            ["unshare", "--mount", "sh", "-c", script], stdout=log, stderr=log, check=True
        )


def _pump(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(2**16):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


def _forward(client):
    with client, socket.create_connection(("127.0.0.1", 8265)) as dashboard:
        threading.Thread(target=_pump, args=(client, dashboard), daemon=True).start()
        _pump(dashboard, client)


def _serve(root, port):
    while True:
        client, _ = port.accept()
        if (root / "outage").exists():
            client.close()
        else:
            threading.Thread(target=_forward, args=(client,), daemon=True).start()


def _reap():
    while True:
        os.wait()


def main(root, descriptor, *hidden):
    """It is the first process of its namespace, so all the others end with it."""
    root = Path(root)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    for address in (HEAD, WORKER):
        subprocess.run(["ip", "address", "add", f"{address}/32", "dev", "lo"], check=True)
    for folder in (*hidden, root / "between"):
        subprocess.run(["mount", "-t", "tmpfs", "hidden", folder], check=True)
    head = ["--head", f"--node-ip-address={HEAD}", f"--temp-dir={root}/ray", "--num-cpus=0"]
    _start_node(root, "head", *head)
    ports = ["--dashboard-agent-listen-port=52366", "--min-worker-port=20000"]
    worker = [f"--address={HEAD}:6379", f"--node-ip-address={WORKER}", "--num-cpus=2"]
    _start_node(root, "worker", *worker, *ports, "--max-worker-port=21000")
    port = socket.socket(fileno=int(descriptor))
    threading.Thread(target=_serve, args=(root, port), daemon=True).start()
    threading.Thread(target=_reap, daemon=True).start()
    print("up", flush=True)
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
