"""Real database servers on loopback, each with a password, for benchmarks and tests."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import quote

PASSWORD = "tr0ub4dor@/:% &x"
QUOTED = quote(PASSWORD, safe="")


def find_program(name):
    folders = [os.environ["PATH"], str(Path(__file__).parents[1] / ".tools/servers/bin")]
    folders += map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))
    return shutil.which(name, path=os.pathsep.join(folders))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def postgres(initdb, server):
    """Gives the URL of a database."""
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        Path(folder, "password").write_text(PASSWORD)
        options = "-D data -U ann --pwfile password -A md5 -E UTF8 --no-locale --no-sync"
        as_user = {"cwd": folder, "user": user}
        subprocess.run([initdb, *options.split()], check=True, capture_output=True, **as_user)
        port = free_port()
        options = f"-D data -h 127.0.0.1 -p {port} -k {folder} -F -c TimeZone=Asia/Tokyo"
        with (
            subprocess.Popen(
                [server, *options.split()], stderr=(log := Path(folder, "log").open("w")), **as_user
            ) as process,
            log,
        ):
            try:
                ready = [Path(server).resolve().with_name("pg_isready"), "-qh", folder, f"-p{port}"]
                while subprocess.run(ready).returncode:
                    assert process.poll() is None, Path(folder, "log").read_text()
                yield f"postgresql://ann:{QUOTED}@127.0.0.1:{port}/postgres"
            finally:
                process.send_signal(3)  # Stop at once, whoever is connected.


@contextlib.contextmanager
def mongo(server, replica_set=False):
    """Gives the URL of a database, for a user who may read and write it and no more."""
    import pymongo

    with tempfile.TemporaryDirectory() as folder:
        port = free_port()
        options = f"--dbpath {folder} --bind_ip 127.0.0.1 --port {port} --auth --nounixsocket"
        if replica_set:
            Path(folder, "key").touch(0o600)
            Path(folder, "key").write_text("memberkey")
            options += f" --replSet one --keyFile {folder}/key"
        with subprocess.Popen([server, *options.split()], stdout=subprocess.DEVNULL) as process:
            try:
                patient = {"directConnection": True, "timeoutMS": 120_000}
                with pymongo.MongoClient("127.0.0.1", port, **patient) as client:
                    if replica_set:
                        members = [{"_id": 0, "host": f"127.0.0.1:{port}"}]
                        quick = {"writeConcernMajorityJournalDefault": False}
                        client.admin.command(
                            "replSetInitiate", {"_id": "one", "members": members} | quick
                        )
                        while not client.admin.command("hello")["isWritablePrimary"]:
                            time.sleep(0.05)
                    client.admin.command("createUser", "root", pwd=PASSWORD, roles=["root"])
                with pymongo.MongoClient(f"mongodb://root:{QUOTED}@127.0.0.1:{port}") as client:
                    client.shop.command("createUser", "ann", pwd=PASSWORD, roles=["readWrite"])
                yield f"mongodb://ann:{QUOTED}@127.0.0.1:{port}/shop"
            finally:
                process.kill()
