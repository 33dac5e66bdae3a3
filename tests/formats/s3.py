"""SeaweedFS as an S3 server on loopback."""

import contextlib
import json
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pyarrow.fs

WRITER, READER = ("writer", "wr1ter/Secret+Key"), ("reader", "re4der-Secret-Key")
_SERVICES = ("master", "volume", "filer", "s3")


@dataclass(frozen=True)
class Server:
    port: int

    def url(self, path, keys=WRITER):
        login = "{}:{}@".format(*keys) if keys else ""
        options = f"endpoint_override=127.0.0.1:{self.port}&scheme=http&region=us-east-1"
        return f"s3://{login}{path}?{options}"

    @property
    def system(self):
        return pyarrow.fs.S3FileSystem(
            access_key=WRITER[0],
            secret_key=WRITER[1],
            endpoint_override=f"127.0.0.1:{self.port}",
            scheme="http",
            region="us-east-1",
            allow_bucket_creation=True,
        )

    def put(self, path, content):
        with self.system.open_output_stream(path, compression=None) as stream:
            stream.write(content.encode() if isinstance(content, str) else content)

    def names(self, folder):
        found = self.system.get_file_info(pyarrow.fs.FileSelector(folder, True, True))
        return sorted(info.path[len(folder) + 1 :] for info in found if info.is_file)


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


@contextlib.contextmanager
def running(weed, folder):
    """It has the bucket `data`."""
    rights = {WRITER: ["Admin"], READER: ["Read", "List"]}
    identities = [
        {"name": key, "credentials": [{"accessKey": key, "secretKey": secret}], "actions": actions}
        for (key, secret), actions in rights.items()
    ]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    names = [f"{service}.port{kind}" for service in _SERVICES for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = [weed, "server", "-ip=127.0.0.1", "-s3", f"-dir={folder}", "-s3.config=s3.json"]
    command += ["-master.telemetry=false", "-s3.port.iceberg=0", "-volume.minFreeSpace=0"]
    command += ["-master.volumeSizeLimitMB=64", "-volume.max=40", "-master.peers=none"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        server = Server(ports["s3.port"])
        _wait_for(server, process, folder / "log")
        yield server
    finally:
        process.kill()
        process.wait()
        for port in ports.values():
            for leftover in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                leftover.unlink()


def _wait_for(server, process, log):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            socket.create_connection(("127.0.0.1", server.port)).close()
            server.system.create_dir("data")
            server.put("data/ready", "yes")
            return
        time.sleep(0.1)
    raise RuntimeError(f"SeaweedFS did not start:\n{log.read_text()[-3000:]}")
